"""Graphs of tasks. The ledger holds where each run stands, and DBOS carries its work to nodes."""
