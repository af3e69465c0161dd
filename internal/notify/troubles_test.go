package notify

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

const day = 24 * time.Hour

// certificateSite is a notifier that sends nothing, and whose certificates the test sets.
type certificateSite struct {
	t        *testing.T
	memory   store.Memory
	head     *head.Head
	certs    []api.Certificate
	notifier *Notifier
	seen     int
}

func watchCertificates(t *testing.T, test func(*testing.T, *certificateSite)) {
	synctest.Test(t, func(t *testing.T) {
		s := &certificateSite{t: t, head: &head.Head{Config: &spec.Config{Notify: []spec.Receiver{{URL: "https://team.test"}}}}}
		s.restart()
		test(t, s)
	})
}

func (s *certificateSite) restart() {
	var err error
	s.notifier, err = Open(Options{
		Head:         func() *head.Head { return s.head },
		History:      history.New(s.memory.Open()),
		Certificates: func(*head.Head) []api.Certificate { return s.certs },
	})
	require.NoError(s.t, err)
}

// after lets a time pass with some certificates, and returns the details of the new messages, a line for each message.
func (s *certificateSite) after(d time.Duration, certs ...api.Certificate) []string {
	s.certs = certs
	for range 10 {
		require.NoError(s.t, s.notifier.troubles.look())
		time.Sleep(d / 10)
	}
	var news []string
	for _, n := range s.notifier.options.History.Outbox().Queue(s.head.Config.ReceiverQueues()[0])[s.seen:] {
		news = append(news, strings.Join(n.Details, " "))
		s.seen++
	}
	return news
}

func TestASpellOfTroubleIsToldOnce_AndAgainWhenTheCertificateExpires(t *testing.T) {
	watchCertificates(t, func(t *testing.T, s *certificateSite) {
		good := api.Certificate{File: "acme:shop.test", Expires: new(time.Now().Add(day)), ACME: &api.ACMEStatus{}}
		failing := good
		failing.Problem = "not renewed: the CA refused"
		failing.ACME = &api.ACMEStatus{Failing: true}

		assert.Empty(t, s.after(time.Hour, good))
		assert.Regexp(t, `^\[acme:shop.test: the one in service expires at .*the CA refused.*acme retry"\.\]$`, s.after(time.Minute, failing))
		s.restart()
		assert.Empty(t, s.after(time.Minute, good))
		assert.Empty(t, s.after(time.Hour, failing))

		assert.Empty(t, s.after(time.Hour, good))
		assert.Len(t, s.after(time.Minute, failing), 1, "a new spell")
		assert.Regexp(t, `^\[acme:shop.test: it expired at [^]]*\]$`, s.after(2*day, failing))
	})
}

func TestAFirstOrderAndAFileThatIsBeingReplacedAreNoTrouble(t *testing.T) {
	watchCertificates(t, func(t *testing.T, s *certificateSite) {
		ordered := api.Certificate{File: "acme:a.test", Problem: "no certificate yet: it is being ordered", ACME: &api.ACMEStatus{}}
		assert.Empty(t, s.after(time.Minute, ordered))
		assert.Len(t, s.after(time.Hour, ordered), 1)

		one := api.Certificate{File: "1.crt", Expires: new(time.Now().Add(90 * day)), Problem: "the key does not match"}
		two := api.Certificate{File: "2.crt", Problem: "cannot read it"}
		assert.Empty(t, s.after(3*time.Second, one, two))
		assert.Regexp(t, `^\[1.crt: .*the key does not match.* 2.crt: there is none[^]]*\]$`, s.after(time.Minute, one, two))
	})
}

func TestAFileIsInTroubleNearTheEndOfItsLife(t *testing.T) {
	for life, warning := range map[time.Duration]time.Duration{365 * day: 14 * day, 5 * time.Hour: time.Hour} {
		watchCertificates(t, func(t *testing.T, s *certificateSite) {
			public, private, err := ed25519.GenerateKey(nil)
			require.NoError(t, err)
			template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().Add(life)}
			der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
			require.NoError(t, err)
			s.head.Secrets = map[spec.Files]spec.PEM{{Cert: "a.crt"}: {Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}}

			cert := api.Certificate{File: "a.crt", Expires: &template.NotAfter}
			assert.Empty(t, s.after(life-warning-time.Minute, cert))
			assert.Len(t, s.after(2*time.Minute, cert), 1)
		})
	}
}
