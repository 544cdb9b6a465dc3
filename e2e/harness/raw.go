package harness

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// SendRaw sends a request byte for byte, where net/http would mend or refuse it. It then closes the connection.
func SendRaw(t testing.TB, conn net.Conn, request string) Response {
	t.Helper()
	defer func() { _ = conn.Close() }()
	require.NoError(t, conn.SetDeadline(time.Now().Add(Patience)))
	_, err := io.WriteString(conn, request)
	require.NoError(t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err, request)
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, err, request)
	return Response{Status: answer.StatusCode, Header: answer.Header, Body: body, t: t, request: request}
}
