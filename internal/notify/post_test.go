package notify

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// The vector is the one that the libraries of Standard Webhooks test with.
func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	const signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	keys, err := spec.SigningKeys(secret + "\r\n" + secret)
	require.NoError(t, err)
	assert.Equal(t, signature+" "+signature, sign(keys, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)))
}

func TestAFailureIsNamedWithoutTheURL(t *testing.T) {
	serve := func(handler http.HandlerFunc) *httptest.Server {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server
	}
	refuse := func(reply string) string {
		return serve(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, reply, http.StatusNotFound) }).URL
	}
	elsewhere := serve(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	closed := serve(nil)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	endless := serve(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		for r.Context().Err() == nil {
			_, _ = w.Write(make([]byte, 1<<10))
		}
	})
	hugeHeader := serve(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X", strings.Repeat("x", 2*maxReplyHeader))
	})

	cases := map[string]string{
		closed.URL:                   "connection refused",
		refuse("no_service"):         "it answered 404 Not Found (no_service)",
		refuse("secret_path"):        "it answered 404 Not Found",
		refuse("no /secret_path"):    "it answered 404 Not Found",
		endless.URL:                  "it answered 500 Internal Server Error",
		hugeHeader.URL:               "the connection failed, or its answer was not valid HTTP",
		untrusted.URL:                "its certificate has expired, is for another name, or is not from a CA that the server trusts",
		"https" + refuse("none")[4:]: "it speaks plain HTTP, and its URL starts with https",

		serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }).URL: "it closed the connection without an answer",
		serve(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP).URL: "it answered 307 Temporary Redirect, " +
			"and redirects are not followed",
	}
	closed.Close()

	n := &Notifier{client: newClient(nil)}
	for url, want := range cases {
		failed := n.post(t.Context(), target{url: url + "/secret_path", format: spec.SlackFormat}, api.Notification{})
		require.NotNil(t, failed, want)
		assert.Equal(t, want, failed.text)
	}
	assert.Equal(t, "its file hook.key is not usable", n.post(t.Context(), target{url: elsewhere.URL, missing: "hook.key"}, api.Notification{}).text)
}

func TestUsersTextCannotMentionOrLinkInSlack(t *testing.T) {
	const text = "<!channel> <@U1> <https://evil.test|click> @here @@all #general https://evil.test www.evil.test a@evil.test [x](y) &lt;\n*Forged*\u202e"
	m := toSlack(api.Notification{
		Title: text, Actor: text, Reason: text, FirstMissing: "acked", Hint: text, Details: []string{text}, Link: "https://cp.test/ui/",
	})
	require.Len(t, m.Blocks, 1)
	assert.Equal(t, slackText{Type: "mrkdwn", Text: m.Text, Verbatim: true}, m.Blocks[0].Text)

	body, hasLink := strings.CutSuffix(m.Text, "\n<https://cp.test/ui/|Open in the dashboard>")
	assert.True(t, hasLink)
	assert.NotRegexp(t, `[<>]|[@#]\w|://|\w\.[a-z]|\]\(|\x{202e}`, body)
	assert.Len(t, strings.Split(body, "\n"), 5)
	assert.Contains(t, strings.ReplaceAll(body, wordJoiner, ""), "#general https://evil.test www.evil.test a@evil.test [x](y) &amp;lt; *Forged*")
}

func TestALongMessageFitsSlacksLimits_AndKeepsItsRemedy(t *testing.T) {
	long := message{Notification: api.Notification{Title: "t", FirstMissing: "acked", Hint: strings.Repeat("&", 5000) + " Mend it."}}
	for i := range 100 {
		long.Details = append(long.Details, strings.Repeat("<", 2000+i)+string(rune('A'+i)))
	}
	m := toSlack(long.complete())
	assert.LessOrEqual(t, len(m.Blocks), 50)
	for _, block := range m.Blocks {
		assert.LessOrEqual(t, utf8.RuneCountInString(block.Text.Text), 3000)
	}
	assert.Contains(t, m.Text, "Mend it.")
	assert.Contains(t, m.Text, "And 88 more lines.")
}
