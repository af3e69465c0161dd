package admin

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

const (
	maxParamsSize = 64 << 10
	bodyTimeout   = time.Minute
)

// keyedParams are parameters that take the header Idempotency-Key.
type keyedParams interface{ SetKey(string) }

// fileParams are parameters whose body is a config file, and not JSON.
type fileParams interface{ SetData([]byte) }

// largeParams are parameters whose JSON may be larger than maxParamsSize.
type largeParams interface{ MaxBodySize() int64 }

// bind fills a parameters struct from the query and the body. It refuses a name
// that it does not know: a mistyped dry_run must not make a release.
func bind(c call, params any) error {
	given, err := parseQuery(c.URL.RawQuery)
	if err != nil {
		return err
	}

	if keyed, ok := params.(keyedParams); ok {
		keyed.SetKey(c.Header.Get("Idempotency-Key"))
	}

	if file, ok := params.(fileParams); ok {
		data, err := readBody(c, spec.MaxFileSize)
		if err != nil {
			return err
		}
		file.SetData(data)
	} else {
		body, err := readJSONBody(c, params)
		if err != nil {
			return err
		}
		given.merge(body)
	}

	return assign(target{value: reflect.ValueOf(params).Elem()}, given)
}

// readJSONBody ignores the content type, because "curl -d" labels JSON as a form.
func readJSONBody(c call, params any) (input, error) {
	limit := int64(maxParamsSize)
	if large, ok := params.(largeParams); ok {
		limit = large.MaxBodySize()
	}
	data, err := readBody(c, limit)
	if err != nil {
		return input{}, err
	}
	return parseBody(data)
}

func readBody(c call, limit int64) ([]byte, error) {
	// Only the body has a deadline, since a call may wait long after the body is read.
	// Setting a deadline fails for a call from the dashboard, which has no connection and needs none.
	response := http.NewResponseController(c.writer)
	_ = response.SetReadDeadline(time.Now().Add(bodyTimeout))

	data, err := io.ReadAll(http.MaxBytesReader(c.writer, c.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, api.TooLarge.Errorf("the body is larger than the limit of %d KiB", limit>>10)
	}
	if err != nil {
		return nil, api.BadRequest.Errorf("the body cannot be read: %v", err)
	}

	_ = response.SetReadDeadline(time.Time{})
	return data, nil
}
