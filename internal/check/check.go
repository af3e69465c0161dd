// Package check runs one of a guard's own checks once: a Prometheus query with a limit, or a URL that must answer 2xx.
// No result quotes a URL, which may hold a secret.
package check

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/controlplane/internal/bounded"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

const (
	timeout      = 10 * time.Second
	maxReplySize = 1 << 20
	maxDetail    = 300
)

var client = &http.Client{
	Transport:     bounded.Transport{Base: http.DefaultTransport, Limit: maxReplySize},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Run runs a check whose placeholders are filled in.
func Run(ctx context.Context, check spec.GuardCheck) rollout.CheckResult {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	began := time.Now().UTC()
	ask := askPrometheus
	if check.URL != "" {
		ask = askURL
	}
	result, err := ask(ctx, check)
	if err != nil {
		result = unknown("%s", describe(err))
	}

	result.Name = check.Name
	result.At = began
	return result
}

func askURL(ctx context.Context, check spec.GuardCheck) (rollout.CheckResult, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, check.URL, nil)
	if err != nil {
		return rollout.CheckResult{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return rollout.CheckResult{}, err
	}
	defer response.Body.Close()

	status := response.StatusCode
	result := rollout.CheckResult{Outcome: rollout.CheckFailed, Value: new(float64(status)), Detail: fmt.Sprintf("its URL answered %d", status)}
	switch status / 100 {
	case 2:
		result.Outcome = rollout.CheckPassed
	case 3:
		result.Outcome = rollout.CheckUnknown
		result.Detail += ", and redirects are not followed"
	}
	return result, nil
}

func unknown(format string, args ...any) rollout.CheckResult {
	return rollout.CheckResult{Outcome: rollout.CheckUnknown, Detail: fmt.Sprintf(format, args...)}
}

// describe returns an error's text without its URL, and not too long.
func describe(err error) string {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("no answer within %s", timeout)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Sprintf("the reply is larger than %s", spec.Size(maxReplySize))
	}
	return shorten(err.Error())
}

func shorten(text string) string {
	if len(text) > maxDetail {
		text = text[:maxDetail] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
