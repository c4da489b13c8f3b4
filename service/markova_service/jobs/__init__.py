"""Work that survives its process.

The `jobs` table is the record of each job (`records`). DBOS hands each to one worker (`queue`), which makes an
`attempt` at it. What a job does is up to its kind (`kinds`).
"""
