-- Run once, as the owner of Paykeel's tables, on a server with wal_level = logical.

-- A slot advances only when its publication carries a change. While no events occur, the
-- connector's heartbeat query makes one here.
CREATE SCHEMA debezium;
CREATE TABLE debezium.heartbeat (beat_at timestamptz NOT NULL DEFAULT now());
GRANT USAGE ON SCHEMA debezium TO debezium;
GRANT INSERT, DELETE ON debezium.heartbeat TO debezium;
GRANT SELECT ON events_event TO debezium;

-- Only inserts are events. An update is the feed numbering a row, and a delete is `purge`.
CREATE PUBLICATION paykeel_events FOR TABLE events_event, debezium.heartbeat
    WITH (publish = 'insert');
