"""The saga by hand, with asyncpg and aiohttp on PGQueuer: no ORM, no lock, no state machine."""

import sys

import aiohttp
import orjson

from benchmarks.peers import messages, on_pgqueuer

_READ = "SELECT id, amount, token, status FROM shop_leg WHERE payment_id = $1 AND type = $2"
_RECORD = """
WITH leg AS (UPDATE shop_leg SET status = $4, reference = $5 WHERE id = $2),
payment AS (UPDATE shop_payment SET status = 'COMPLETED' WHERE id = $1 AND $6 RETURNING id)
INSERT INTO shop_history (payment_id, object, source, target, created_at)
SELECT $1, 'leg ' || $2, $3, $4, now()
UNION ALL SELECT id, 'payment ' || id, 'PROCESSING', 'COMPLETED', now() FROM payment
"""


async def work(calls: int) -> None:
    pool = await on_pgqueuer.connect()
    client = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True)

    async def perform(name: str, payment_id: int) -> None:
        if name == "notify":
            async with client.post(messages.WEBHOOKS, **messages.webhook(payment_id)) as reply:
                await reply.read()
            return
        step = messages.STEPS[name]
        leg_id, amount, token, source = await pool.fetchrow(_READ, payment_id, step.leg)
        operation = messages.operation(name, leg_id, amount, token)
        async with client.post(messages.OPERATIONS, **operation) as reply:
            reference = orjson.loads(await reply.read())["reference"]
        last = step.then == "notify"
        await pool.execute(_RECORD, payment_id, leg_id, source, step.target, reference, last)

    async with client:
        await on_pgqueuer.consume(perform, pool, jobs=calls)


if __name__ == "__main__":
    on_pgqueuer.main(sys.argv[1], int(sys.argv[2]), work)
