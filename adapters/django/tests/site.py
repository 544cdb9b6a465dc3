"""A site whose views run the function that a test sends along with its request."""

from contextvars import ContextVar

from django.contrib import admin
from django.http import HttpResponse
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt
from django_otp.admin import OTPAdminSite
from django_otp.views import LoginView

work = ContextVar("work")


@csrf_exempt
def run(request):
    response = HttpResponse()
    response.result = work.get()(request)
    return response


@csrf_exempt
async def arun(request):
    response = HttpResponse()
    response.result = await work.get()(request)
    return response


urlpatterns = [path("run", run), path("arun", arun), path("otp", LoginView.as_view()), path("admin/", admin.site.urls)]
urlpatterns += [path("otp-admin/", OTPAdminSite(OTPAdminSite.name).urls), path("hijack/", include("hijack.urls"))]
