package snapshot

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"slices"
)

// What [StoreOf] returns for a version that names no store.
const (
	// UnmarkedStore is any store that has no mark: an earlier release made it, or its first config adopted proxies.
	UnmarkedStore = "unmarked"
	// OtherControlPlane is for a version that this program cannot have made.
	OtherControlPlane = "other"
)

// versionPattern matches a version on the wire. The digest is 16 digits for the content, and then the store's mark, if it has one.
var versionPattern = regexp.MustCompile(`^v\d+-[0-9a-f]{16}([0-9a-f]{8})?$`)

// NewStoreMark returns the mark for a new store.
func NewStoreMark() string {
	var mark [4]byte
	rand.Read(mark[:])
	return hex.EncodeToString(mark[:])
}

// StoreOf names the store that made a version. It returns "" for no version.
func StoreOf(version string) string {
	if version == "" {
		return ""
	}
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		return OtherControlPlane
	}
	return cmp.Or(match[1], UnmarkedStore)
}

// Ownership says which proxies a set may be sent to. The zero value allows all.
//
// A store's mark is in every version that it makes, and in its backups. So a proxy's version shows where its config came from,
// however old that version is, and even if the store was restored from a backup that is older than the version.
type Ownership struct {
	Mark        string   // This store's mark, or "".
	HoldsOthers bool     // A proxy with another store's version is sent nothing.
	Adopted     []string // The other stores whose proxies are served all the same.
}

// OwnershipOfCopy is the ownership under which a standby serves its copy of a view. A copy with no mark is served to all.
func OwnershipOfCopy(view *View) Ownership {
	store := StoreOf(view.Types[CDS].Version.String())
	if store == UnmarkedStore || store == OtherControlPlane {
		return Ownership{}
	}
	return Ownership{Mark: store, HoldsOthers: true}
}

// Holds reports whether a proxy whose config came from a store must be sent nothing. The store is a result of [StoreOf].
func (o Ownership) Holds(store string) bool {
	if !o.HoldsOthers || store == "" {
		return false
	}
	return store != cmp.Or(o.Mark, UnmarkedStore) && !slices.Contains(o.Adopted, store)
}

// Equal reports whether two sets may be sent to the same proxies.
func (o Ownership) Equal(other Ownership) bool {
	return o.Mark == other.Mark && o.HoldsOthers == other.HoldsOthers && slices.Equal(o.Adopted, other.Adopted)
}
