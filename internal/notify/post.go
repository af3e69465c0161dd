package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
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

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/spec"
)

const (
	attemptTimeout = 15 * time.Second
	maxReplyHeader = 64 << 10
	maxReplyBody   = 1 << 10
)

// target is a receiver with the contents of its files.
type target struct {
	name    string
	queue   string
	format  string
	url     string
	secrets string
	missing string // A file that has never been read, as after a restore.
}

func targetsOf(h *head.Head) []target {
	queues := h.Config.ReceiverQueues()
	var targets []target
	for i, receiver := range h.Config.Receivers() {
		t := target{name: receiver.Name, queue: queues[i], format: receiver.Format, url: receiver.URL}
		content := func(files spec.Files) string {
			loaded, ok := h.Secrets[files]
			if !ok {
				t.missing = files.Name()
			}
			return string(loaded.Plain)
		}
		if receiver.URLFile != "" {
			t.url = content(receiver.URLFiles())
		}
		if receiver.SecretFile != "" {
			t.secrets = content(receiver.SecretFiles())
		}
		targets = append(targets, t)
	}
	return targets
}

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

func newClient(transport http.RoundTripper) *http.Client {
	if transport == nil {
		// Messages are rare, and a kept connection that a NAT has forgotten would cost an attempt.
		transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: maxReplyHeader}
	}
	refuseRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: refuseRedirect}
}

// post makes one attempt. It returns nil if the receiver has answered with a 2xx.
func (n *Notifier) post(ctx context.Context, to target, notification api.Notification) *failure {
	if to.missing != "" {
		return &failure{text: "its file " + to.missing + " is not usable"}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()

	notification.Link = strings.TrimSuffix(n.options.PublicURL, "/") + notification.Link
	request, err := newRequest(ctx, to, notification)
	if err != nil {
		return &failure{text: "its URL or its secret is not valid"}
	}
	response, err := n.client.Do(request)
	if err != nil {
		return &failure{text: describeError(err)}
	}
	defer response.Body.Close()

	if response.StatusCode/100 == 2 {
		return nil
	}
	return refusal(response, to)
}

func newRequest(ctx context.Context, to target, notification api.Notification) (*http.Request, error) {
	var payload any = notification
	if to.format == spec.SlackFormat {
		payload = toSlack(notification)
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(payload) // It holds only text, numbers and the time.
	content := bytes.TrimSpace(body.Bytes())

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "controlplane")
	request.Header.Set("Webhook-Id", notification.ID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	if to.secrets == "" {
		return request, nil
	}

	keys, err := spec.SigningKeys(to.secrets)
	request.Header.Set("Webhook-Signature", sign(keys, notification.ID, timestamp, content))
	return request, err
}

// sign returns the header of Standard Webhooks, with a signature for each key.
func sign(keys [][]byte, id, timestamp string, body []byte) string {
	var signatures []string
	for _, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return strings.Join(signatures, " ")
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
