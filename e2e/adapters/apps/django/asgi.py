"""The application under ASGI, where it also has a WebSocket."""

from channels.auth import AuthMiddlewareStack
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application


class UserName(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await (self.accept() if self.scope["user"].is_authenticated else self.close())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        await self.send(self.scope["user"].get_username())


application = ProtocolTypeRouter({"http": get_asgi_application(), "websocket": AuthMiddlewareStack(UserName.as_asgi())})
