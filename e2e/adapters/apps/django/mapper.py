"""The adapter's USER_MAPPER for users without a database."""

from django.contrib.auth.models import User

from accounts import user_named
from sojourn_django.users import ByUsername


class Mapper(ByUsername):
    def find(self, user_id: str) -> User:
        return user_named(user_id)
