package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"example.com/controlplane/internal/api"
)

// keepAliveInterval keeps an idle event stream open through proxies. It is also how soon the stream of a revoked token ends.
const keepAliveInterval = 10 * time.Second

func (l *Leader) streamEvents(c call) error {
	events, err := l.controller.Events.Subscribe(c.Context())
	if err != nil {
		return err
	}
	if c.Method == http.MethodHead {
		return nil
	}

	keepAlive := time.Tick(keepAliveInterval)
	message := ": connected"
	for l.sendEvent(c, message) {
		select {
		case <-keepAlive:
			message = ": alive"
		case event, open := <-events:
			if !open {
				return nil
			}
			data, err := json.Marshal(c.visible(event.Data)) // JSON has no line break, so no text can forge an event.
			if err != nil {
				return err
			}
			message = fmt.Sprintf("event: %s\ndata: %s", event.Name, data)
		}
	}
	return nil
}

// sendEvent writes one message. It returns false if the client has gone, or if the client's token is no longer valid.
func (l *Leader) sendEvent(c call, message string) bool {
	if _, err := authorize(c.Request, l.options.Keyring, api.Reader); err != nil {
		return false
	}

	response := http.NewResponseController(c.writer)
	if err := response.SetWriteDeadline(time.Now().Add(2 * keepAliveInterval)); err != nil {
		return false
	}
	if _, err := fmt.Fprintf(c.writer, "%s\n\n", message); err != nil {
		return false
	}
	return response.Flush() == nil
}
