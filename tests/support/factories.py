"""Rows that tests make directly. Whatever holds money is made through the API instead."""

import factory
from django.contrib.auth.models import User
from factory.django import DjangoModelFactory, Password

from backoffice.models import SecondFactor
from payments.base.encryption import Secret

PASSWORD = "correct horse battery"


class StaffFactory(DjangoModelFactory):
    class Meta:
        model = User

    username = factory.Sequence("staff{}".format)
    password = Password(PASSWORD)
    is_staff = True


class SecondFactorFactory(DjangoModelFactory):
    class Meta:
        model = SecondFactor

    user = factory.SubFactory(StaffFactory)
    secret = factory.Transformer("KEY", transform=Secret.seal)
    last_step = 0
