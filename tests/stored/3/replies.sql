BEGIN TRANSACTION;
CREATE TABLE aliases (portable TEXT PRIMARY KEY, key TEXT NOT NULL);
CREATE TABLE batches (
            label TEXT PRIMARY KEY, id TEXT, route TEXT NOT NULL, created REAL NOT NULL, since REAL NOT NULL,
            keys TEXT NOT NULL
        );
CREATE TABLE distrusted (key TEXT PRIMARY KEY, until REAL NOT NULL);
CREATE TABLE probes (
            endpoint TEXT NOT NULL, listing TEXT NOT NULL, reading TEXT NOT NULL, weights TEXT NOT NULL,
            seen REAL NOT NULL, PRIMARY KEY (endpoint, listing, reading)
        );
CREATE TABLE replies (
            key TEXT NOT NULL, created REAL NOT NULL, response TEXT NOT NULL, cost REAL, seconds REAL NOT NULL
        );
INSERT INTO "replies" VALUES('0d8def3756c29cf3d8360c1f7519ced1162c68376d152d629e991d95b817db1f',1.7990847351766483783e+09,'{"response": {"id": "sim", "model": "simulated", "message": {"role": "assistant", "parts": [{"type": "text", "text": "Hello."}]}, "finish_reason": "stop", "usage": {"input_tokens": 1, "output_tokens": 11, "total_tokens": 12, "cache_read_tokens": 0, "reasoning_tokens": 10}}}',0.001,1.72762570000486448407e-02);
CREATE INDEX replies_by_key ON replies (key, created);
COMMIT;
PRAGMA user_version = 3;
