from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig
from django.db.models.signals import post_migrate


class BackofficeConfig(AppConfig):
    default = True
    name = "backoffice"
    verbose_name = "Back-office"

    def ready(self) -> None:
        from backoffice import roles

        post_migrate.connect(roles.create_groups, sender=self)


class AdminConfig(SimpleAdminConfig):
    """Django's admin without autodiscovery: the pages load with the URLs, so no worker does."""

    default = False
    default_site = "backoffice.site.Site"
