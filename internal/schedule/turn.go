package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Turn says when routine work that was last done at that time is next due. Each name has its own moment in every
// interval, so work that began together spreads evenly. The first wait is between half an interval and one and a half.
func Turn(name string, interval time.Duration, last time.Time) time.Time {
	sum := sha256.Sum256([]byte(name))
	offset := time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(interval))
	return last.Add(interval/2 - offset).Truncate(interval).Add(interval + offset)
}
