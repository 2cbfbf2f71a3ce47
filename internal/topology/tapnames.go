package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

// TapPrefix starts the name of every part of every tap.
const TapPrefix = "dlx-exporter.tap."

const (
	// maxNameBytes is AMQP's limit on the name of a queue or an exchange.
	maxNameBytes = 255
	// maxCharacters is the limit on a tap's name and its vhost's together. The broker names a directory after both.
	maxCharacters = 234
	// hashBytes is the length of the ending of a name that has been cut.
	hashBytes = 17
)

// The endings of the names of a tap's parts.
const (
	guardEnding   = "~guard"
	outEnding     = "~out"
	inboxEnding   = "~inbox"
	nowhereEnding = "~none"
	lockEnding    = "~lock"
)

// TapName returns the name of a queue's tap, in a vhost that leaves room for it. A name that would be too
// long is cut, and ends in a hash of the whole. Taps outlive the exporter, so this must never change.
func TapName(queue string) string { return shortened(TapPrefix+queue, queue, maxNameBytes) }

// TapNameIn is TapName for any vhost.
func TapNameIn(vhost, queue string) string {
	if name := TapName(queue); nameFits(vhost, name) {
		return name
	}
	room := maxCharacters - utf8.RuneCountInString(vhost)
	return shortened(TapPrefix+queue, queue, max(room, len(TapPrefix)+hashBytes))
}

// TapName returns the name of the queue's tap.
func (q *Queue) TapName() string { return TapNameIn(q.VHost, q.Name) }

func nameFits(vhost, name string) bool {
	return utf8.RuneCountInString(vhost+name) <= maxCharacters
}

func shortened(name, hashed string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(hashed))
	return strings.ToValidUTF8(name[:limit-hashBytes], "") + "~" + hex.EncodeToString(sum[:8])
}

// TapParts names the parts of a tap. docs/taps.md says what each is for.
type TapParts struct {
	// Name is that of the tap. Inbox is a quorum queue.
	Name, Inbox string
	// Guard and Out are exchanges.
	Guard, Out string
	// Nowhere is the inbox's dead-letter exchange, which is never declared.
	Nowhere string
	// Lock is an exclusive queue that exists while an exporter rebuilds the inbox.
	Lock string
}

// PartsOf names the parts of the tap with that name.
func PartsOf(tap string) TapParts {
	stem := shortened(tap, tap, maxNameBytes-len(inboxEnding))
	return TapParts{
		Name: tap, Inbox: stem + inboxEnding,
		Guard: stem + guardEnding, Out: stem + outEnding, Nowhere: stem + nowhereEnding, Lock: stem + lockEnding,
	}
}

// PartType is Quorum for the inbox of a tap, Stream for what package oldtap knows as its journal, and "" for any other queue.
func PartType(s QueueSpec) QueueType {
	kind := s.queueType()
	if strings.HasPrefix(s.Name, TapPrefix) && (kind == Stream || kind == Quorum && strings.HasSuffix(s.Name, inboxEnding)) {
		return kind
	}
	return ""
}

// TapsAmong returns the sorted names of the taps of which any part is there.
func TapsAmong(queues []QueueSpec, exchanges []ExchangeSpec) (taps []string) {
	var stems []string
	withJournal := map[string]bool{}
	for _, s := range queues {
		switch PartType(s) {
		case Stream:
			taps = append(taps, s.Name)
			withJournal[PartsOf(s.Name).Inbox] = true
		case Quorum:
			stems = append(stems, strings.TrimSuffix(s.Name, inboxEnding))
		}
	}
	for _, x := range exchanges {
		for _, ending := range []string{guardEnding, outEnding} {
			if stem, ends := strings.CutSuffix(x.Name, ending); ends && strings.HasPrefix(stem, TapPrefix) {
				stems = append(stems, stem)
			}
		}
	}
	taps = append(taps, slices.DeleteFunc(stems, func(stem string) bool { return withJournal[stem+inboxEnding] })...)
	slices.Sort(taps)
	return slices.Compact(taps)
}

// HasTap reports whether a queue had a tap when the vhost was loaded.
func (v *VHost) HasTap(q *Queue) bool { return slices.Contains(v.Taps, q.TapName()) }

// TapOwners maps the name of each tap to that of its queue, or to "" where that is gone.
func (v *VHost) TapOwners() map[string]string {
	if len(v.Taps) == 0 {
		return nil
	}
	names := make([]string, len(v.Queues))
	for i, q := range v.Queues {
		names[i] = q.Name
	}
	return OwnersOf(v.Taps, v.Name, names)
}

// OwnersOf is TapOwners for a vhost that has not been analysed.
func OwnersOf(taps []string, vhost string, queues []string) map[string]string {
	// The name that the parts give a tap may be cut shorter than its own, but its inbox is the same.
	byInbox := make(map[string]string, len(queues))
	for _, queue := range queues {
		byInbox[PartsOf(TapNameIn(vhost, queue)).Inbox] = queue
	}
	owners := make(map[string]string, len(taps))
	for _, tap := range taps {
		owners[tap] = byInbox[PartsOf(tap).Inbox]
	}
	return owners
}
