package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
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
