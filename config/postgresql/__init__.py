"""Django's PostgreSQL backend, made to recover by itself when the database restarts or moves."""
