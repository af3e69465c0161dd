package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// maxQuery is the longest query of a POST. Servers limit the size of a request's headers.
const maxQuery = 4 << 10

// request is one call of the API.
type request struct {
	method         string
	path           string
	params         any    // One of the api package's parameter structs, or nil.
	file           []byte // A config file, which travels as the body.
	idempotencyKey string
}

func get(path string, params any) request {
	return request{method: http.MethodGet, path: path, params: params}
}

func post(path string, params any) request {
	return request{method: http.MethodPost, path: path, params: params}
}

func put(path string, params any) request {
	return request{method: http.MethodPut, path: path, params: params}
}

func del(path string, params any) request {
	return request{method: http.MethodDelete, path: path, params: params}
}

func (r request) withKey(idempotencyKey string) request {
	r.idempotencyKey = idempotencyKey
	return r
}

func (r request) withFile(data []byte) request {
	r.file = data
	return r
}

// pathOf joins the segments of a path, and escapes each.
func pathOf(segments ...string) string {
	path := ""
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// encode returns the path with its query, and the body. Nested or long parameters travel as a JSON body. Others travel
// in the query, because a follower can pass a call on to a new leader only if the call has no body.
func (r request) encode() (target string, body []byte, err error) {
	data, err := json.Marshal(r.params)
	if err != nil {
		return "", nil, err
	}

	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var fields map[string]any
	if err := decoder.Decode(&fields); err != nil {
		return "", nil, err
	}

	query, isFlat := flatQuery(fields)
	encoded := query.Encode()
	switch {
	case !isFlat && r.file != nil:
		return "", nil, errors.New("a call whose body is a file takes no nested parameters")
	case !isFlat, len(encoded) > maxQuery && r.file == nil && r.method == http.MethodPost:
		return r.path, data, nil
	case len(query) == 0:
		return r.path, r.file, nil
	default:
		return r.path + "?" + encoded, r.file, nil
	}
}

// flatQuery returns the fields as a query, if each is a single value or a list of single values.
func flatQuery(fields map[string]any) (url.Values, bool) {
	query := url.Values{}
	for name, field := range fields {
		values, isList := field.([]any)
		if !isList {
			values = []any{field}
		}

		for _, value := range values {
			switch value.(type) {
			case map[string]any, []any:
				return nil, false
			case nil:
				continue
			}
			query.Add(name, fmt.Sprint(value))
		}
	}
	return query, true
}
