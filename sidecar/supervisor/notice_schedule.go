package supervisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// noticeGather lets hosts that began a task together reach their notice together.
	noticeGather = time.Second
	firstRepeat  = 30 * time.Second
	longestQuiet = 30 * time.Minute
	hostsNamed   = 5
)

// noticeCandidate is one task's, or the controller's, state that deserves a notice now.
type noticeCandidate struct {
	Subject string // the same for as long as it is one wait, though its State flickers
	State   string // equal for all those that one notice may speak of
	Age     time.Duration
	// Pending says that its state is still being found out. It gets no notice yet, and holds the others up briefly.
	Pending bool
	// Since is when it began to deserve one, if that was before this state was known.
	Since time.Duration
}

// noticeSchedule decides which notices are due.
type noticeSchedule struct {
	due  map[string]time.Duration // by subject
	said map[string]time.Duration // by state
}

// Due takes all that stands at a time, and returns the groups to speak of now, as
// indexes into standing, oldest first. A subject's notices come at ever longer
// intervals, and hosts that trickle into a state do not get one each.
func (b *noticeSchedule) Due(now time.Duration, standing []noticeCandidate) (due [][]int) {
	b.forget(now)
	members, ripe := map[string][]int{}, map[string]bool{}
	var hold time.Duration
	if slices.ContainsFunc(standing, func(s noticeCandidate) bool { return s.Pending }) {
		hold = noticeGather
	}
	for i, s := range standing {
		if s.Pending {
			continue
		}
		members[s.State] = append(members[s.State], i)
		if _, known := b.due[s.Subject]; !known {
			b.due[s.Subject] = max(cmp.Or(s.Since, now)+noticeGather, now-noticeGather/2)
		}
		if _, recent := b.said[s.State]; !recent && now >= b.due[s.Subject]+hold {
			ripe[s.State] = true
		}
	}
	oldestFirst := func(i, j int) int { return cmp.Compare(standing[j].Age, standing[i].Age) }
	for state := range ripe {
		b.said[state] = now
		for _, i := range members[state] {
			b.due[standing[i].Subject] = now + min(max(standing[i].Age, firstRepeat), longestQuiet)
		}
		due = append(due, slices.SortedStableFunc(slices.Values(members[state]), oldestFirst))
	}
	slices.SortFunc(due, func(x, y []int) int { return oldestFirst(x[0], y[0]) })
	return due
}

func (b *noticeSchedule) forget(now time.Duration) {
	if b.due == nil {
		b.due, b.said = map[string]time.Duration{}, map[string]time.Duration{}
	}
	stale := func(_ string, at time.Duration) bool { return now >= at+firstRepeat }
	maps.DeleteFunc(b.due, stale)
	maps.DeleteFunc(b.said, stale)
}

// someHosts names a few hosts and counts the rest.
func someHosts(hosts []string) string {
	if len(hosts) <= hostsNamed {
		return strings.Join(hosts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:hostsNamed], ", "), len(hosts)-hostsNamed)
}
