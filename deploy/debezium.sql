-- Run once, as the owner of Paykeel's tables, on a server with wal_level = logical.
-- Only inserts are events. An update is the feed numbering a row, and a delete is `purge`.
CREATE PUBLICATION paykeel_events FOR TABLE events_event WITH (publish = 'insert');
