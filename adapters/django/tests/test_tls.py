"""The files of CA_FILE, CERT_FILE and KEY_FILE."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

from django.test import SimpleTestCase

from sojourn_django.client.tls import TLSFiles

DAY = 86400


class TLSFilesTests(SimpleTestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def self_signed(self, name, starts_in_days=0):
        """Return a certificate that lasts ten days, and its key. Only `openssl ca` can set the start."""
        (self.directory / "index").write_text("")
        (self.directory / "ca.cnf").write_text(
            "[ca]\ndatabase=index\nserial=serial\nnew_certs_dir=.\n[any]\nCN=supplied\n"
        )
        start, end = (
            time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + (starts_in_days + n) * DAY)) for n in (0, 10)
        )
        for command in (
            f"req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout key -out request",
            "ca -batch -notext -config ca.cnf -name ca -policy any -md sha256 -create_serial -selfsign "
            f"-keyfile key -in request -out cert -startdate {start} -enddate {end}",
        ):
            subprocess.run(["openssl", *command.split()], cwd=self.directory, check=True, capture_output=True)
        return (self.directory / "cert").read_text(), (self.directory / "key").read_text()

    def write(self, text):
        path = self.directory / "file.pem"
        path.write_text(text, encoding="utf-8")
        os.utime(path, ns=(time.time_ns(),) * 2)  # The file system's own clock is coarse.
        return str(path)

    def test_joined_authorities_all_count_and_a_damaged_one_is_an_error(self):
        (a, _), (b, _) = self.self_signed("a"), self.self_signed("b")
        for text in (f"\ufeff{a}\ufeff{b}", f"\ufeff{a}\r\n\ufeff{b}", a.strip() + b, f"{a}subject=CN = BACK-END\n{b}"):
            self.assertEqual(TLSFiles(self.write(text), "", "").context().cert_store_stats()["x509"], 2)
        lines = b.splitlines(keepends=True)
        for damaged in (lines[:3], lines[1:], lines[:1] + lines[2:], lines[:2] + lines[3:]):
            with self.assertRaises((OSError, ValueError)):
                TLSFiles(self.write(a + "".join(damaged)), "", "")

    def test_a_renewal_is_taken_once_it_is_whole_and_valid(self):
        old, (cert, key) = self.self_signed("old"), self.self_signed("new", starts_in_days=1)
        files = TLSFiles("", self.write("".join(old)), "")
        before = files.context()
        for text in (cert + old[1], cert + key):
            self.write(text)
            self.assertIs(files.context(), before)
        with mock.patch("time.time", return_value=time.time() + 2 * DAY):
            self.assertIsNot(files.context(), before)
