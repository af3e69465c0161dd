package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/controlplane/internal/release"
)

// maxParallelCalls is the most calls that are open on one server.
const maxParallelCalls = 256

var apiClient = &http.Client{Timeout: patience + 10*time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: maxParallelCalls}}

// send makes a call like "PUT /config", and returns the reply. Any status but 200 is an error.
func (s *server) send(call, body string) (string, error) {
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(s.ctx, method, "http://"+s.http+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := apiClient.Do(request)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.name, err)
	}
	defer response.Body.Close()

	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %.200s: %s: %.1000s", s.name, call, response.Status, reply)
	}
	return string(reply), err
}

func (s *server) fetch(call string) (string, error) { return s.send(call, "") }

func (s *server) call(call string) error {
	_, err := s.fetch(call)
	return err
}

// metric returns the value of a metric that has no labels.
func (s *server) metric(name string) (float64, error) {
	metrics, err := s.fetch("GET /metrics")
	if err != nil {
		return 0, err
	}
	var value float64
	_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("%s has no metric %s: %w", s.name, name, err)
	}
	return value, nil
}

// receipt makes a call that has a query, and returns its release. A baseline's is empty.
func (s *server) receipt(call, body string) (release.Release, error) {
	var receipt release.Release
	reply, err := s.send(fmt.Sprint(call, "&timeout=", patience), body)
	if err != nil || isBaseline(s.name) {
		return receipt, err
	}
	err = json.Unmarshal([]byte(reply), &receipt)
	return receipt, err
}

// change is like receipt. It fails if the call changed nothing, because such a call would be quick for no good reason.
func (s *server) change(call, body string) (release.Release, error) {
	receipt, err := s.receipt(call, body)
	if err == nil && !receipt.Changed && !isBaseline(s.name) {
		err = fmt.Errorf("%s: %s changed nothing", s.name, call)
	}
	return receipt, err
}

// flip switches the first service to its other side.
func (s *server) flip(query string) (release.Release, error) {
	s.switches++
	return s.change(fmt.Sprintf("POST /switch?service=service-0&backend=%s&%s", sides[s.switches%2], query), "")
}

func (s *server) changeEndpoint() error {
	s.changes++
	return s.call(fmt.Sprint("PUT /registry/spare/a?ttl=1h&address=127.0.0.1:", s.changes))
}

// latest returns the newest release, once it has passed a stage.
func (s *server) latest(stage release.Stage) (release.Release, error) {
	return s.receipt(fmt.Sprint("GET /releases/latest?wait=", stage), "")
}

// passedAt returns when a release passed a stage, or the zero time.
func passedAt(r release.Release, stage release.Stage) time.Time {
	for _, step := range r.Stages {
		if step.Stage == stage && step.At != nil {
			return *step.At
		}
	}
	return time.Time{}
}
