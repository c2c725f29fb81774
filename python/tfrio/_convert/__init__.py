"""The work behind `tfrio convert`.

Text tables are read twice, a block at a time: first to choose each column's type from all of its
values, then to write. So memory does not grow with the table, and no late row changes a type.
"""
