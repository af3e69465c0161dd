package nacos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	defaultPort    = 8848
	grpcPortOffset = 1000
	maxLoginReply  = 64 << 10
)

// Nacos 2 has the first of these, and Nacos 3 may have only the second.
var loginPaths = []string{"/v1/auth/users/login", "/v3/auth/user/login"}

// server is where a Nacos is.
type server struct {
	httpURL     string // With the context path.
	grpcAddress string
	tls         bool
}

func parseServer(text string) server {
	parsed, _ := url.Parse(text) // The config is valid.
	port, _ := strconv.Atoi(parsed.Port())
	port = cmp.Or(port, defaultPort)
	base := url.URL{
		Scheme: parsed.Scheme,
		Host:   net.JoinHostPort(parsed.Hostname(), strconv.Itoa(port)),
		Path:   cmp.Or(strings.TrimSuffix(parsed.Path, "/"), "/nacos"),
	}
	return server{
		httpURL:     base.String(),
		grpcAddress: net.JoinHostPort(parsed.Hostname(), strconv.Itoa(port+grpcPortOffset)),
		tls:         parsed.Scheme == "https",
	}
}

// errNoSuchLogin marks a reply that may mean that this version of Nacos lacks the path. Nacos 3 says so with a 500.
var errNoSuchLogin = errors.New("there may be no such path")

// login returns an access token.
func (s server) login(ctx context.Context, username, password string) (token string, err error) {
	form := url.Values{"username": {username}, "password": {password}}
	for _, path := range loginPaths {
		token, err = postLogin(ctx, s.httpURL+path, form)
		if !errors.Is(err, errNoSuchLogin) {
			break
		}
	}
	return token, err
}

// postLogin puts no part of a reply into its error. The password may be any file of the server's, and a reply could repeat it.
func postLogin(ctx context.Context, address string, form url.Values) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Close = true // Logins are rare.

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return "", fmt.Errorf("%s answered %d; check the username and the password", address, code)
	default:
		return "", fmt.Errorf("%s answered %d, so %w", address, code, errNoSuchLogin)
	}

	var reply struct {
		AccessToken string `json:"accessToken"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxLoginReply)).Decode(&reply) != nil || reply.AccessToken == "" {
		return "", fmt.Errorf("%s gave no access token", address)
	}
	return reply.AccessToken, nil
}
