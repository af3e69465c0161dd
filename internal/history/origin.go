package history

import (
	"errors"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// addOrigin stores an origin without its receivers' URLs, which are secrets. An undo needs them,
// so they go under a key of their own, which no backup has.
func addOrigin(batch store.Batch, generation uint64, origin Origin) {
	urls := spec.HiddenURLs{}
	batch[key(originPrefix, generation)] = origin.replaceReceiverURLs(urls.Hide)
	if len(urls) > 0 {
		batch[key(receiverURLsPrefix, generation)] = urls
	}
}

// Origin returns what a release changed. That never changes once it is stored.
// After a restore, a receiver's URL is known only if the config in force has it.
func (h *History) Origin(generation uint64) (Origin, error) {
	var origin Origin
	if err := h.store.Get(key(originPrefix, generation), &origin); err != nil {
		return origin, err
	}

	var urls spec.HiddenURLs
	var err error
	origin = origin.replaceReceiverURLs(func(standIn string) string {
		if urls == nil {
			urls, err = h.receiverURLs(generation)
		}
		return urls.Reveal(standIn)
	})
	return origin, err
}

// receiverURLs returns the URLs that were stored with a release, and those of the config in force.
func (h *History) receiverURLs(generation uint64) (spec.HiddenURLs, error) {
	urls := spec.HiddenURLs{}
	var config spec.Config
	err := errors.Join(h.getIfPresent(key(receiverURLsPrefix, generation), &urls), h.getIfPresent(configKey, &config))
	for _, receiver := range config.Notify {
		urls.Hide(receiver.URL)
	}
	return urls, err
}

func (o Origin) replaceReceiverURLs(replace func(string) string) Origin {
	if o.Delta != nil {
		o.Delta = new(o.Delta.ReplaceReceiverURLs(replace))
	}
	if o.Fallback != nil {
		o.Fallback = new(o.Fallback.ReplaceReceiverURLs(replace))
	}
	return o
}
