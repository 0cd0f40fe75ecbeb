r"""A payouts assistant for several tenants, on FastAPI, async SQLAlchemy and PostgreSQL.

1. A user asks for a payout in a chat, and confirms the plan. A tenant may pay out 1,000 a day.
2. A signed notice goes to `NOTICE_URL`, with the IBAN masked.
3. A manager of that tenant reads the real IBAN, and approves.
4. A worker makes the payout, in a transaction of its own.
5. `DELETE /me` erases the user from the library's records and from the service's own table.

To run it:

    pip install 'argi-actions[openai,postgres,webhooks,encryption]' fastapi uvicorn 'sqlalchemy[asyncio]'
    export ARGI_STORE=postgresql://localhost/payouts ARGI_KEYS=$(openssl rand -base64 32)
    export NOTICE_URL=https://hooks.example.com/approvals NOTICE_SECRET=whsec_$(openssl rand -base64 32)
    export MODEL=openai:gpt-5 OPENAI_API_KEY=...

    argi worker examples/payouts.py:assistant &
    uvicorn --factory --app-dir examples payouts:create_api &
    curl localhost:8000/chats/chat-1 -H 'Authorization: Bearer acme-ann' \
        --json '{"text": "pay 60 to DE89370400440532013000"}'

Keep `ARGI_KEYS`, because the records cannot be read without it. The tokens in `USERS` stand in for your own
sign-in.
"""

import base64
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import Field
from sqlalchemy import delete, func, make_url, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from argi_actions import ActionContext, Approval, Conflict, ContextKey, NotFound, Param, UsageError, action
from argi_actions.chat import ChatClient
from argi_actions.conversation import App
from argi_actions.execution import Cap, Webhook
from argi_actions.storage import open_store

# These stand in for your sign-in. A token gives a tenant and a user.
USERS = {
    f"{t}-{u}": (t, u) for t, u in [("acme", "ann"), ("acme", "mia"), ("zenith", "ann"), ("zenith", "max")]
}
MANAGERS = {"mia", "max"}

URL = os.environ["ARGI_STORE"]
MODEL = os.environ.get("MODEL", "openai:gpt-5")
engine = create_async_engine(make_url(URL).set(drivername="postgresql+psycopg"))
sessions = async_sessionmaker(engine)
DB = ContextKey[AsyncSession]("db")


class Base(DeclarativeBase):
    pass


class Payout(Base):
    __tablename__ = "payouts"
    id: Mapped[int] = mapped_column(primary_key=True)
    tenant: Mapped[str]
    owner: Mapped[str]
    iban: Mapped[str]
    amount: Mapped[Decimal]


async def transaction(context: ActionContext) -> AsyncIterator[dict[str, Any]]:
    """Each call gets a session of its own, which is committed before the call's result is recorded."""
    async with sessions.begin() as session:
        yield DB.provide(session)


@action(read_only=True)
async def total_paid(user: ActionContext, db: AsyncSession = DB.injected) -> Decimal:
    """How much has been paid out to the user."""
    total = select(func.sum(Payout.amount)).filter_by(tenant=user.tenant, owner=user.owner)
    return await db.scalar(total) or Decimal(0)


@action(approval="manager")
async def pay_out(
    iban: Annotated[str, Param(grounded=True, sensitive=True)],
    amount: Annotated[Decimal, Param(grounded=True), Field(gt=0, decimal_places=2)],
    user: ActionContext,
    db: AsyncSession = DB.injected,
) -> int:
    """Pay an amount in euros to a bank account, and give the payout's number."""
    db.add(payout := Payout(tenant=user.tenant, owner=user.owner, iban=iban, amount=amount))
    await db.flush()
    return payout.id


def can_approve(approval: Approval, by: str) -> bool:
    return by in MANAGERS


assistant = App(
    [total_paid, pay_out],
    scope=transaction,
    executor_options={
        "caps": [Cap("pay_out.amount", 1000, per="day", by="tenant")],
        "can_approve": can_approve,
        "self_approval": False,
        "notify": Webhook(os.environ["NOTICE_URL"], os.environ["NOTICE_SECRET"]),
    },
)


def signed_in(authorization: Annotated[str, Header()] = "") -> ActionContext:
    if (found := USERS.get(authorization.removeprefix("Bearer "))) is None:
        raise HTTPException(401)
    return ActionContext(tenant=found[0], owner=found[1])


User = Annotated[ActionContext, Depends(signed_in)]


def a_manager(user: User) -> ActionContext:
    if user.owner not in MANAGERS:
        raise HTTPException(403)
    return user


Manager = Annotated[ActionContext, Depends(a_manager)]


def create_api(model: str | ChatClient = MODEL) -> FastAPI:
    store = open_store(URL, keys=[base64.b64decode(key) for key in os.environ["ARGI_KEYS"].split(",")])
    manager = assistant.manager(model, store)

    @asynccontextmanager
    async def lifespan(api: FastAPI) -> AsyncIterator[None]:
        async with engine.begin() as connection:
            await connection.run_sync(Base.metadata.create_all)
        with store:
            yield
        await engine.dispose()

    api = FastAPI(lifespan=lifespan)

    @api.exception_handler(NotFound)
    @api.exception_handler(Conflict)
    @api.exception_handler(UsageError)
    def refuse(request: Request, error: Exception) -> JSONResponse:
        status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422
        return JSONResponse({"detail": str(error)}, status)

    @api.post("/chats/{chat}")
    async def say(chat: str, text: Annotated[str, Body(embed=True)], user: User) -> dict[str, Any]:
        turn = await manager.aconverse(text, chat, context=user)
        return {"reply": turn.reply, "plan_id": turn.plan.id, "status": turn.plan.status}

    @api.post("/chats/{chat}/plans/{plan_id}")
    async def confirm(chat: str, plan_id: str, user: User) -> dict[str, Any]:
        return (await manager.aexecute(chat, plan_id, context=user)).to_dict(public=True)

    @api.get("/runs/{run_id}")
    async def review(run_id: str, user: Manager) -> dict[str, Any]:
        # A context with no owner reaches every run of its tenant. An approver must see the real IBAN.
        return (await manager.executor.aget(run_id, context=user.replace(owner=None))).to_dict(reveal=True)

    @api.post("/runs/{run_id}/approvals/{approval_id}")
    async def approve(run_id: str, approval_id: str, user: Manager) -> dict[str, Any]:
        # With resume=False a worker makes the payout, and this request does not wait for it.
        run = await manager.aapprove(run_id, approval_id, by=str(user.owner), resume=False, context=user)
        return run.to_dict(public=True)

    @api.delete("/me")
    async def erase(user: User) -> dict[str, Any]:
        report = await manager.aerase(str(user.owner), tenant=user.tenant)
        async with sessions.begin() as db:
            await db.execute(delete(Payout).filter_by(tenant=user.tenant, owner=user.owner))
        return {"removed": report.removed, "not_reached": report.not_reached}

    return api
