-- A store as schema version 2 left it. Never edit this file. {serial} and {clustered} differ by database.
CREATE TABLE argi_schema (version INTEGER NOT NULL);
INSERT INTO argi_schema VALUES (2);
CREATE TABLE argi_records (
    id {serial},
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    version BIGINT NOT NULL,
    status TEXT,
    owner TEXT,
    keep BOOLEAN NOT NULL,
    written DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (key, kind)
);
CREATE INDEX argi_records_by_kind ON argi_records (kind, id);
CREATE INDEX argi_records_by_status ON argi_records (status, kind, id);
CREATE INDEX argi_records_by_owner ON argi_records (owner, kind, id);
CREATE INDEX argi_records_by_owner_status ON argi_records (owner, status, kind, id);
CREATE TABLE argi_parts (
    id {serial},
    record BIGINT NOT NULL REFERENCES argi_records (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (record, name)
);
ALTER TABLE argi_records ADD COLUMN tenant TEXT;
ALTER TABLE argi_records ADD COLUMN due DOUBLE PRECISION;
ALTER TABLE argi_records ADD COLUMN created DOUBLE PRECISION;
CREATE INDEX argi_records_by_tenant ON argi_records (tenant, kind, id) WHERE tenant IS NOT NULL;
CREATE INDEX argi_records_by_tenant_status ON argi_records (tenant, status, kind, id)
    WHERE tenant IS NOT NULL;
CREATE INDEX argi_records_by_due ON argi_records (kind, due) WHERE due IS NOT NULL;
CREATE INDEX argi_records_by_unindexed ON argi_records (kind, id) WHERE created IS NULL;
CREATE TABLE argi_terms (
    record BIGINT NOT NULL REFERENCES argi_records (id) ON DELETE CASCADE,
    term BIGINT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (record, term)
){clustered};
CREATE INDEX argi_terms_by_term ON argi_terms (term, created, record);
INSERT INTO argi_records (kind, key, version, status, owner, keep, written, data, tenant, due, created)
VALUES ('run', 'r1', 7, 'open', 'ann', TRUE, 1700000000.5, '{"format":1}', 'acme', 1700000060, 1700000000);
INSERT INTO argi_parts (record, name, data) VALUES (1, 's1', '{"value":6}');
INSERT INTO argi_terms VALUES (1, 5073656389333660520, 1700000000), (1, 4001374815097780558, 1700000000);
