"""The C-STORE and C-ECHO receiver, and the spool."""
