package spec

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// Size is a number of bytes. Its text form is like 512KiB or 10MB.
type Size uint64

// maxSize is far above any real body, and well within the numbers that JSON keeps exactly.
const maxSize = 1 << 40

var (
	sizePattern = regexp.MustCompile(`^([0-9]{1,15}(?:\.[0-9]{1,9})?)([a-z]*)$`)
	// A lone letter is a power of 1024, as in nginx.
	sizeUnits = map[string]int64{
		"": 1, "b": 1,
		"k": 1 << 10, "ki": 1 << 10, "kib": 1 << 10, "kb": 1e3,
		"m": 1 << 20, "mi": 1 << 20, "mib": 1 << 20, "mb": 1e6,
		"g": 1 << 30, "gi": 1 << 30, "gib": 1 << 30, "gb": 1e9,
		"t": 1 << 40, "ti": 1 << 40, "tib": 1 << 40, "tb": 1e12,
	}
)

// String uses the largest unit in which the size is a whole number.
func (s Size) String() string {
	for _, unit := range []string{"TiB", "TB", "GiB", "GB", "MiB", "MB", "KiB", "kB"} {
		if factor := Size(sizeUnits[strings.ToLower(unit)]); s > 0 && s%factor == 0 {
			return fmt.Sprintf("%d%s", s/factor, unit)
		}
	}
	return strconv.FormatUint(uint64(s), 10)
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It rounds a fraction of a byte up, since zero means no limit.
func (s *Size) UnmarshalText(text []byte) error {
	lower := strings.ToLower(string(text))
	if lower == "off" || lower == "false" || lower == "none" {
		*s = 0
		return nil
	}
	parts := sizePattern.FindStringSubmatch(lower)
	if parts == nil || sizeUnits[parts[2]] == 0 {
		return fmt.Errorf("%q is not a size; write it like 512KiB, 10MB or 1GiB", text)
	}

	size, _ := new(big.Rat).SetString(parts[1])
	size.Mul(size, big.NewRat(sizeUnits[parts[2]], 1))
	if size.Cmp(big.NewRat(maxSize, 1)) > 0 {
		return fmt.Errorf("%q is over the limit of %s; 0 means no limit", text, Size(maxSize))
	}
	whole, rest := new(big.Int).QuoRem(size.Num(), size.Denom(), new(big.Int))
	*s = Size(whole.Uint64()) + Size(rest.Sign())
	return nil
}
