"""Two plain DRF views that write Paykeel's rows to Paykeel's tables, with the ORM.

They run on the same server, with one middleware and no log, and each thread keeps its connection.
"""
