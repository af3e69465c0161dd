package control

import (
	"log/slog"
	"maps"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/snapshot"
)

// Adopter takes over the proxies that are held because they have another store's config.
type Adopter struct {
	writer *writer
	log    *slog.Logger
}

// Adopt takes over the held proxies. What it stores is their stores, so it also covers those stores' proxies that connect later.
func (a *Adopter) Adopt(caller api.Grant) (api.Adoption, error) {
	adoption := api.Adoption{Stores: []string{}}
	err := a.writer.write(func(current *head.Head) (*change, error) {
		held := a.writer.tracker.OtherStores(current.Set.Ownership.Holds)
		if len(held) == 0 {
			return nil, nil
		}
		if current.Freeze != nil {
			return nil, frozenError(current.Freeze) // An adoption may move traffic.
		}

		adoption.Stores = slices.Sorted(maps.Keys(held))
		for _, count := range held {
			adoption.Proxies += count
		}

		next := current.Copy()
		next.AdoptedStores = slices.Concat(current.AdoptedStores, adoption.Stores)
		return &change{next: next}, next.Build(snapshot.Input{})
	})
	if err != nil {
		return api.Adoption{}, err
	}

	if adoption.Proxies > 0 {
		a.log.Info("proxies adopted", "proxies", adoption.Proxies, "stores", adoption.Stores, "actor", caller.Name)
	}
	return adoption, nil
}

// markNewStore gives a store its mark together with its first config, if that config holds other stores' proxies.
// A store cannot get a mark later, because its proxies' earlier versions would then look like another store's.
func markNewStore(current, next *head.Head) {
	if current.Config == nil && !next.Config.Proxies.Adopts() {
		next.StoreMark = snapshot.NewStoreMark()
	}
}
