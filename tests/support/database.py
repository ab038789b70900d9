from django.db import connection

KEPT_TABLES = ("django_migrations", "django_content_type", "auth_permission", "auth_group")


def empty_tables():
    """Deleting a few rows is far quicker than Django's own flush."""
    connection.close()
    tables = [t for t in connection.introspection.table_names() if not t.startswith(KEPT_TABLES)]
    deletes = ";".join(f'DELETE FROM "{table}"' for table in tables)
    with connection.cursor() as cursor:
        cursor.execute(f"SET LOCAL session_replication_role = replica; {deletes}")
