package notice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// gather lets hosts that began a task together reach their notice together.
	gather       = time.Second
	firstRepeat  = 30 * time.Second
	longestQuiet = 30 * time.Minute
	hostsNamed   = 5
)

// Standing is one host's, or the controller's, state that deserves a notice now.
type Standing struct {
	State string // equal for all those that one notice may speak of
	Age   time.Duration
}

// Board decides which notices are due. It remembers only what still stands.
type Board struct{ groups map[string]*group }

type group struct {
	due time.Duration
}

// Due takes all that stands at a time, and returns the groups to speak of now, as
// indexes into standing, oldest first. A state's notices come at ever longer
// intervals, however many hosts join it.
func (b *Board) Due(now time.Duration, standing []Standing) (due [][]int) {
	members := map[string][]int{}
	for i, s := range standing {
		members[s.State] = append(members[s.State], i)
	}
	groups := make(map[string]*group, len(members))
	for state, indexes := range members {
		g := b.groups[state]
		if g == nil {
			g = &group{due: now + gather}
		}
		groups[state] = g
		if now < g.due {
			continue
		}
		slices.SortFunc(indexes, func(i, j int) int { return cmp.Compare(standing[j].Age, standing[i].Age) })
		g.due = now + min(max(standing[indexes[0]].Age, firstRepeat), longestQuiet)
		due = append(due, indexes)
	}
	b.groups = groups
	slices.SortFunc(due, func(x, y []int) int { return cmp.Compare(standing[y[0]].Age, standing[x[0]].Age) })
	return due
}

// Hosts names a few hosts and counts the rest.
func Hosts(hosts []string) string {
	if len(hosts) <= hostsNamed {
		return strings.Join(hosts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:hostsNamed], ", "), len(hosts)-hostsNamed)
}
