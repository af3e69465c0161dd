package acme

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
)

const (
	attemptTimeout = 3 * time.Minute
	// workerLag is how long Envoy's workers get to take up routes that its main thread has ACKed.
	workerLag = 500 * time.Millisecond
)

// attempt is one try at a certificate for one host. It goes on with the stored order, if that is still of use.
type attempt struct {
	Options
	ca       *authority
	host     string
	leaf     *x509.Certificate // The certificate to replace, or nil.
	record   history.ACMEHost
	progress func(string) // Says what the attempt is waiting for.

	account acme.Account
	lacking []string // The proxies that did not have the answer when the CA was told.
}

// run leaves a new certificate in the record, and in the store.
func (a *attempt) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()

	if a.account, err = a.ca.signIn(ctx); err != nil {
		return err
	}
	order, err := a.openOrder(ctx)
	if err != nil {
		return err
	}

	if order.Status == acme.StatusPending {
		for _, url := range order.Authorizations {
			if err := a.authorize(ctx, url); err != nil {
				return err
			}
		}
	}

	a.progress("the CA is issuing it")
	if order, err = a.finalize(ctx, order); err != nil {
		return err
	}
	return a.download(ctx, order)
}

// openOrder returns the stored order, or else places and stores a new one.
func (a *attempt) openOrder(ctx context.Context) (acme.Order, error) {
	if stored := a.record.Order; stored != nil && stored.Directory == a.ca.Directory {
		order, err := a.ca.GetOrder(ctx, a.account, acme.Order{Location: stored.URL})
		if err == nil && order.Status != acme.StatusInvalid {
			return order, nil
		}
		if err != nil && !isRefusal(err) {
			return order, err // The order may have a certificate, so no other may be placed.
		}
	}

	order, err := a.placeOrder(ctx)
	if err != nil {
		return order, err
	}
	_, key, err := certs.NewKey()
	if err != nil {
		return order, err
	}

	record := a.record
	record.Order = &history.ACMEOrder{Directory: a.ca.Directory, URL: order.Location, Key: key}
	return order, a.save(record)
}

// placeOrder names the certificate that the new one replaces. A CA exempts such a renewal from its rate limits.
func (a *attempt) placeOrder(ctx context.Context) (acme.Order, error) {
	order := acme.Order{Identifiers: []acme.Identifier{{Type: "dns", Value: a.host}}}
	directory, err := a.ca.GetDirectory(ctx)
	if err != nil {
		return order, err
	}

	if a.leaf != nil && a.record.Issued.Directory == a.ca.Directory && directory.RenewalInfo != "" {
		renewal := order
		renewal.Replaces, _ = acme.ARIUniqueIdentifier(a.leaf)
		placed, err := a.ca.NewOrder(ctx, a.account, renewal)
		if !isRefusal(err) {
			return placed, err
		}
	}
	return a.ca.NewOrder(ctx, a.account, order)
}

// isRefusal reports whether the CA has understood a request, and would refuse it again.
func isRefusal(err error) bool {
	problem, fromCA := errors.AsType[acme.Problem](err)
	mayPassLater := problem.Type == acme.ProblemTypeRateLimited || problem.Type == acme.ProblemTypeBadNonce
	return fromCA && problem.Status/100 == 4 && !mayPassLater
}

// authorize proves to the CA that the fleet serves the host.
func (a *attempt) authorize(ctx context.Context, url string) error {
	authorization, err := a.ca.GetAuthorization(ctx, a.account, url)
	if err != nil {
		return err
	}

	if authorization.Status == acme.StatusPending {
		i := slices.IndexFunc(authorization.Challenges, func(c acme.Challenge) bool { return c.Type == acme.ChallengeTypeHTTP01 })
		if i < 0 {
			return errors.New("the CA offers no HTTP-01 challenge for this name")
		}
		if err := a.answer(ctx, authorization.Challenges[i]); err != nil {
			return err
		}
	}

	a.progress("the CA is checking the name")
	_, err = a.ca.PollAuthorization(ctx, a.account, authorization)
	return err
}

// answer serves the answer to a challenge, and tells the CA once the proxies have it.
func (a *attempt) answer(ctx context.Context, challenge acme.Challenge) error {
	answer := snapshot.Challenge{Path: challenge.HTTP01ResourcePath(), Body: challenge.KeyAuthorization}
	if err := a.Present(a.host, answer); err != nil {
		return fmt.Errorf("publish the answer to the CA's challenge: %w", err)
	}
	if challenge.Status != acme.StatusPending {
		return nil // The CA was told before a restart.
	}

	if err := a.awaitProxies(ctx); err != nil {
		return err
	}
	_, err := a.ca.InitiateChallenge(ctx, a.account, challenge)
	return err
}

// awaitProxies waits until each proxy that the CA could reach has the answer. Past the bound, some proxies are enough.
func (a *attempt) awaitProxies(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, proxyWait(a.leaf, time.Now()))
	defer cancel()

	published := a.Head()
	serving := 0
	loop.Until(bounded, func() bool {
		holders := holdersOf(a.Tracker, published, a.host)
		serving = holders.Serving
		a.lacking = holders.Lacking
		if len(a.lacking) > 0 {
			a.progress("waiting for these proxies to ACK the answer to the CA's challenge: " + spec.List(a.lacking))
		}
		return serving > 0 && len(a.lacking) == 0
	})
	if serving == 0 {
		return errors.New("no proxy has ACKed the answer to the CA's challenge, so the CA was not asked to check it")
	}

	loop.Sleep(ctx, workerLag)
	return ctx.Err()
}

// finalize asks the CA to issue, unless it has been asked, and waits until it has.
func (a *attempt) finalize(ctx context.Context, order acme.Order) (acme.Order, error) {
	for order.Status == acme.StatusPending || order.Status == acme.StatusProcessing {
		var err error
		if order, err = a.ca.GetOrder(ctx, a.account, order); err != nil {
			return order, err
		}
		if order.Status == acme.StatusPending || order.Status == acme.StatusProcessing {
			loop.Sleep(ctx, time.Second)
		}
	}

	switch {
	case order.Status == acme.StatusValid:
		return order, nil
	case order.Error != nil:
		return order, *order.Error
	}

	key, err := parseKey(a.record.Order.Key)
	if err != nil {
		return order, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{a.host}}, key)
	if err != nil {
		return order, err
	}
	return a.ca.FinalizeOrder(ctx, a.account, order, request)
}

// download stores the order's certificate, if Envoy and the host's clients could use it.
func (a *attempt) download(ctx context.Context, order acme.Order) error {
	chains, err := a.ca.GetCertificateChain(ctx, a.account, order.Certificate)
	if err != nil {
		return err
	}

	issued := spec.PEM{Cert: chains[0].ChainPEM, Key: a.record.Order.Key}
	leaf, err := leafOf(issued)
	if err == nil {
		err = leaf.VerifyHostname(a.host)
	}
	if err == nil && time.Now().After(leaf.NotAfter) {
		err = errors.New("it has expired")
	}
	if err != nil {
		a.record.Order = nil // It would give the same certificate again.
		return fmt.Errorf("the CA's certificate is not usable: %w", err)
	}

	return a.save(history.ACMEHost{Issued: &history.IssuedCertificate{Directory: a.ca.Directory, PEM: issued, At: time.Now().UTC()}})
}

func (a *attempt) save(record history.ACMEHost) error {
	if err := a.History.SaveACMEHost(a.host, record); err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	a.record = record
	return nil
}

// leafOf returns the first certificate of a chain, and checks that the key belongs to it.
func leafOf(pair spec.PEM) (*x509.Certificate, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return parsed.Leaf, err
}
