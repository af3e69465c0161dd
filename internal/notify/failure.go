package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/controlplane/internal/spec"
)

// failure is why a receiver has not taken a message. Its text never has a part of the receiver's URL.
type failure struct {
	text       string
	status     int
	retryAfter time.Duration
}

// blamesMessage reports whether the receiver may take other messages than this one.
func (f *failure) blamesMessage() bool {
	return f.status == http.StatusBadRequest || f.status == http.StatusRequestEntityTooLarge || f.status == http.StatusUnprocessableEntity
}

// errorCode matches a whole reply like Slack's "channel_is_archived". No other reply is quoted, since it may repeat the URL.
var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func refusal(response *http.Response, to target) *failure {
	status := response.StatusCode
	f := &failure{status: status, text: strings.TrimSpace(fmt.Sprintf("it answered %d %s", status, http.StatusText(status)))}
	if status/100 == 3 {
		f.text += ", and redirects are not followed"
	}

	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBody)) // The status says enough.
	code := strings.TrimSpace(string(body))
	if to.format == spec.SlackFormat && errorCode.MatchString(code) && !strings.Contains(to.url, code) {
		f.text += " (" + shorten(code, 60) + ")"
	}

	wait := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(wait, 10, 31); err == nil {
		f.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(wait); err == nil {
		f.retryAfter = time.Until(at)
	}
	return f
}

// describeError gives the kind of an error in this package's own words. Go's errors quote the URL, the host or the reply.
func describeError(err error) string {
	_, isDNS := errors.AsType[*net.DNSError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	network, isNetwork := errors.AsType[*net.OpError](err)

	var text string
	switch {
	case isDNS:
		text = "its host name was not resolved"
	case errors.Is(err, context.DeadlineExceeded):
		text = "it did not answer within " + attemptTimeout.String()
	case isUntrusted:
		text = "its certificate has expired, is for another name, or is not from a CA that the server trusts"
	case errors.Is(err, http.ErrSchemeMismatch):
		text = "it speaks plain HTTP, and its URL starts with https"
	case isErrno:
		text = errno.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		text = "it closed the connection without an answer"
	default:
		text = "the connection failed, or its answer was not valid HTTP"
	}

	if isNetwork && network.Op == "proxyconnect" {
		return "the HTTP proxy of the server's environment failed: " + text
	}
	return text
}
