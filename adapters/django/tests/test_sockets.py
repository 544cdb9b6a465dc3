"""WebSockets in Django Channels, with no code of Sojourn's in the application."""

import asyncio
from unittest import mock

from asgiref.sync import sync_to_async
from asgiref.testing import ApplicationCommunicator
from channels import auth as channels_auth
from channels.generic.websocket import AsyncWebsocketConsumer
from django.contrib import auth
from django.contrib.auth.models import User
from django.test import override_settings

from sojourn_django import devices
from sojourn_django.client import sockets

from .case import Browser, Case, new_user

PATIENCE = 60


class Chat(AsyncWebsocketConsumer):
    """Answers with its user's key. A number logs that user in."""

    async def receive(self, text_data=None, bytes_data=None):
        if text_data.isdigit():
            await channels_auth.login(self.scope, await User.objects.aget(pk=text_data))
        if text_data == "logout":
            await channels_auth.logout(self.scope)
        await self.send(str(self.scope["user"].pk))

    async def disconnect(self, code):
        await self.send("goodbye")
        self.scope["codes"].append(code)


def like_daphne(application):
    async def serve(scope, receive, send):
        async def checked_send(message):
            if 1000 < message.get("code", 1000) < 3000:
                raise Exception("invalid close code")
            await send(message)

        await application(scope, receive, checked_send)

    return serve


class Socket(ApplicationCommunicator):
    def __init__(self, token, server=lambda application: application):
        self.codes = []
        scope = {"type": "websocket", "path": "/", "headers": [(b"cookie", f"sessionid={token}".encode())]}
        super().__init__(server(channels_auth.AuthMiddlewareStack(Chat.as_asgi())), scope | {"codes": self.codes})

    async def say(self, text):
        await self.send_input({"type": "websocket.receive", "text": text})
        return (await self.receive_output(PATIENCE)).get("text")


class SocketTests(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(sockets, "POLL_SECONDS", 0.02))
        self.enterContext(mock.patch("channels.db.close_old_connections"))  # It would end the test's transaction.
        self.client.log_in(self.user)

    async def open(self, *args):
        socket = Socket(*args)
        await socket.send_input({"type": "websocket.connect"})
        self.assertEqual((await socket.receive_output(PATIENCE))["type"], "websocket.accept")
        return socket

    async def assertCloses(self, socket):
        self.assertEqual(await socket.receive_output(PATIENCE), {"type": "websocket.close"} | sockets.CLOSE)
        await socket.send_input({"type": "websocket.receive", "text": "A browser may ignore the close."})
        await asyncio.wait_for(socket.future, PATIENCE)
        self.assertEqual((socket.codes, socket.output_queue.qsize()), ([1008], 0))

    async def await_polls(self):
        """Another user's socket closes only after a poll that has also asked about every other socket."""
        browser, user = Browser(), await sync_to_async(new_user)()
        await sync_to_async(browser.log_in)(user)
        socket = await self.open(browser.token)
        await devices.alog_out_user(user)
        await self.assertCloses(socket)

    async def test_a_logout_closes_each_socket_of_the_session(self):
        first, second = await self.open(self.client.token), await self.open(self.client.token)
        self.assertEqual(await first.say("who"), str(self.user.pk))
        await sync_to_async(self.client.run)(auth.logout)
        await self.assertCloses(first)
        await self.assertCloses(second)

    async def test_daphne_gets_a_close_code_that_it_accepts(self):
        socket = await self.open(self.client.token, like_daphne)
        await devices.alog_out_user(self.user)
        self.assertEqual((await socket.receive_output(PATIENCE))["code"], 3000)

    async def test_a_change_of_key_closes_nothing(self):
        socket = await self.open(self.client.token)
        await sync_to_async(self.client.run)(lambda request: request.session.cycle_key())
        await self.await_polls()
        self.assertEqual(await socket.say("who"), str(self.user.pk))
        await sync_to_async(self.client.run)(auth.logout)
        await self.assertCloses(socket)

    async def test_a_guest_stays_connected(self):
        guest = Browser()
        await sync_to_async(guest.store)(cart=1)
        socket = await self.open(guest.token)
        await sync_to_async(guest.run)(auth.logout)
        await self.await_polls()
        self.assertEqual(await socket.say("who"), "None")

    async def test_a_socket_that_logs_in_is_watched_from_then_on(self):
        socket = await self.open("")
        self.assertEqual(await socket.say(str(self.user.pk)), str(self.user.pk))
        await devices.alog_out_user(self.user)
        await self.assertCloses(socket)

    async def test_a_socket_that_logs_out_goes_on_as_a_guest(self):
        socket = await self.open(self.client.token)
        self.assertEqual(await socket.say("logout"), "None")
        await self.await_polls()
        self.assertEqual(await socket.say("who"), "None")

    @override_settings(SESSION_ENGINE="django.contrib.sessions.backends.db")
    async def test_another_engine_is_left_alone(self):
        browser = Browser()
        await sync_to_async(browser.log_in)(self.user)
        self.assertEqual(await (await self.open(browser.token)).say("who"), str(self.user.pk))
