from django.contrib import admin
from django.urls import path

from backoffice.pages import SECTIONS

for pages in SECTIONS.values():
    for page in pages:
        admin.site.register(page.shows, page)

urlpatterns = [path("admin/", admin.site.urls)]
