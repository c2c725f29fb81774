"""One module a peer, imported only in that peer's process.

Each has `VERSIONS`, and a function for every operation that it can do. The function takes a `Task`,
does what a user would do once (build a graph, lay out the input), and returns what is to be timed:
a `Reading`, or a function that writes `task.output`.
"""
