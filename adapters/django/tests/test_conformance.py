from django.test import TestCase
from sessions_tests import tests as djangos

from sojourn_django import SessionStore
from sojourn_django.request_session import RequestSession


class EngineTests(djangos.SessionTestsMixin, TestCase):
    backend = SessionStore


class RequestSessionTests(djangos.SessionTestsMixin, TestCase):
    """request.session keeps the same contract, except that a write to an ended session raises no UpdateError."""

    backend = RequestSession

    def test_session_save_does_not_resurrect_session_logged_out_in_other_context(self):
        self.session["a"] = 1
        self.session.save()
        self.backend(self.session.session_key).delete()
        self.session["a"] = 2
        self.session.save()
        self.assertEqual(self.session.load(), {})

    async def test_session_asave_does_not_resurrect_session_logged_out_in_other_context(self):
        await self.session.aset("a", 1)
        await self.session.asave()
        await self.backend(self.session.session_key).adelete()
        await self.session.aset("a", 2)
        await self.session.asave()
        self.assertEqual(await self.session.aload(), {})
