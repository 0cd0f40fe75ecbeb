"""The FastAPI service in docs/guides/use-in-a-backend.md."""

from fastapi.testclient import TestClient

from tests.docs import blocks


def test_a_user_answers_a_question_and_a_manager_approves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = {"__name__": __name__}
    exec(blocks("docs/guides/use-in-a-backend.md")[0], example)
    ann, bob, maria = (
        TestClient(example["app"], headers={"X-User": name}) for name in ("ann", "bob", "maria")
    )
    with example["store"]:
        asked = ann.post("/sessions/s/messages", json={"text": "refund order 7"}).json()
        assert (asked["status"], asked["reply"]) == ("PENDING", "How much?")
        ready = ann.post("/sessions/s/messages", json={"text": "40"}).json()

        assert ann.post(f"/sessions/s/plans/{asked['plan_id']}/run").json()["status"] == "REFUSED"
        assert bob.post(f"/sessions/s/plans/{ready['plan_id']}/run").status_code == 404
        run = ann.post(f"/sessions/s/plans/{ready['plan_id']}/run").json()

        decide = f"/runs/{run['run_id']}/approvals/{run['approvals'][0]['id']}"
        assert ann.post(decide).json()["status"] == "REFUSED"
        assert maria.post(decide).json()["status"] == "SUCCEEDED"
        done = example["executor"].get(run["run_id"])
        assert (done.owner, done.steps[0].value) == ("ann", "Refunded 40 on order 7.")
