package supervisor

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"testing"
	"time"
)

func TestAStuckReaderHoldsNobodyUp(t *testing.T) {
	reader, pipe := io.Pipe()
	defer reader.Close()
	w := newNoticeWriter(pipe)
	for range 10 * noticeQueueLength {
		w.Say("waiting", "h1", "text")
	}
	w.Flush()
	if line, _ := bufio.NewReader(reader).ReadString('\n'); line != "forkguard: waiting: h1: text\n" {
		t.Error(line)
	}
}

func TestHostsInOneStateShareNoticesThatBackOff(t *testing.T) {
	var schedule noticeSchedule
	var times []int
	for second := 60; second < 1000; second++ {
		now := time.Duration(second) * time.Second
		standing := []noticeCandidate{{Subject: "h1", State: "ssh", Age: now - time.Second}}
		if second > 60 {
			standing = append(standing, noticeCandidate{Subject: "h2", State: "ssh", Age: now})
		}
		for _, group := range schedule.Due(now, standing) {
			if times = append(times, second); !reflect.DeepEqual(group, []int{1, 0}) {
				t.Error(second, group)
			}
		}
	}
	if !reflect.DeepEqual(times, []int{61, 121, 241, 481, 961}) {
		t.Error(times)
	}
}

func TestStatesAreKeptApartAndForgotten(t *testing.T) {
	var schedule noticeSchedule
	standing := []noticeCandidate{{Subject: "h1", State: "ssh", Age: time.Minute}, {Subject: "h2", State: "lock", Age: time.Hour}}
	schedule.Due(0, standing)
	if due := schedule.Due(noticeGather, standing); !reflect.DeepEqual(due, [][]int{{1}, {0}}) {
		t.Error(due)
	}
	if schedule.Due(time.Hour, nil); len(schedule.due)+len(schedule.said) != 0 {
		t.Error(schedule)
	}
}

func TestNeitherFlickerNorATrickleMakesAFlood(t *testing.T) {
	var flicker, trickle noticeSchedule
	flickers, trickles := 0, 0
	var arrived []noticeCandidate
	for second := 60; second < 120; second++ {
		now := time.Duration(second) * time.Second
		flickers += len(flicker.Due(now, []noticeCandidate{{Subject: "h1", State: fmt.Sprint(second), Age: now}}))
		arrived = append(arrived, noticeCandidate{Subject: fmt.Sprint(second), State: "ssh", Age: time.Minute})
		trickles += len(trickle.Due(now, arrived))
	}
	if flickers != 1 || trickles != 2 {
		t.Error(flickers, trickles)
	}
}

func TestHosts(t *testing.T) {
	if got := someHosts([]string{"a", "b", "c", "d", "e", "f", "g"}); got != "a, b, c, d, e and 2 more" {
		t.Error(got)
	}
}

func TestANoticeWaitsBrieflyForHostsThatAreBeingLookedAt(t *testing.T) {
	const since = time.Minute
	seen, pending := noticeCandidate{Subject: "h1", State: "lock", Since: since}, noticeCandidate{Pending: true}
	var prompt, late noticeSchedule
	if due := prompt.Due(since+noticeGather, []noticeCandidate{seen, pending}); due != nil {
		t.Error(due)
	}
	if due := prompt.Due(since+noticeGather*3/2, []noticeCandidate{seen, {Subject: "h2", State: "lock", Since: since}}); !reflect.DeepEqual(due, [][]int{{0, 1}}) {
		t.Error(due)
	}
	late.Due(since+noticeGather, []noticeCandidate{seen, pending})
	if due := late.Due(since+2*noticeGather, []noticeCandidate{seen, pending}); !reflect.DeepEqual(due, [][]int{{0}}) {
		t.Error(due)
	}
}

func TestFailCommandKeepsNamesAsText(t *testing.T) {
	if got := failCommand([]string{"web1.example", "it's $(x)", "-v", "db[1]"}, 41); got != `forkguard fail -- web1.example 'it'\''s $(x)' -v 'db[1]' 41` {
		t.Error(got)
	}
}
