package notice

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
	w := NewWriter(pipe)
	for range 10 * queueLength {
		w.Say("waiting", "h1", "text")
	}
	w.Flush()
	if line, _ := bufio.NewReader(reader).ReadString('\n'); line != "forkguard: waiting: h1: text\n" {
		t.Error(line)
	}
}

func TestHostsInOneStateShareNoticesThatBackOff(t *testing.T) {
	var board Board
	var times []int
	for second := 60; second < 1000; second++ {
		now := time.Duration(second) * time.Second
		standing := []Standing{{Subject: "h1", State: "ssh", Age: now - time.Second}}
		if second > 60 {
			standing = append(standing, Standing{Subject: "h2", State: "ssh", Age: now})
		}
		for _, group := range board.Due(now, standing) {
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
	var board Board
	standing := []Standing{{Subject: "h1", State: "ssh", Age: time.Minute}, {Subject: "h2", State: "lock", Age: time.Hour}}
	board.Due(0, standing)
	if due := board.Due(gather, standing); !reflect.DeepEqual(due, [][]int{{1}, {0}}) {
		t.Error(due)
	}
	if board.Due(time.Hour, nil); len(board.due)+len(board.said) != 0 {
		t.Error(board)
	}
}

func TestNeitherFlickerNorATrickleMakesAFlood(t *testing.T) {
	var flicker, trickle Board
	flickers, trickles := 0, 0
	var arrived []Standing
	for second := 60; second < 120; second++ {
		now := time.Duration(second) * time.Second
		flickers += len(flicker.Due(now, []Standing{{Subject: "h1", State: fmt.Sprint(second), Age: now}}))
		arrived = append(arrived, Standing{Subject: fmt.Sprint(second), State: "ssh", Age: time.Minute})
		trickles += len(trickle.Due(now, arrived))
	}
	if flickers != 1 || trickles != 2 {
		t.Error(flickers, trickles)
	}
}

func TestHosts(t *testing.T) {
	if got := Hosts([]string{"a", "b", "c", "d", "e", "f", "g"}); got != "a, b, c, d, e and 2 more" {
		t.Error(got)
	}
}

func TestANoticeWaitsBrieflyForHostsThatAreBeingLookedAt(t *testing.T) {
	const since = time.Minute
	seen, pending := Standing{Subject: "h1", State: "lock", Since: since}, Standing{Pending: true}
	var prompt, late Board
	if due := prompt.Due(since+gather, []Standing{seen, pending}); due != nil {
		t.Error(due)
	}
	if due := prompt.Due(since+gather*3/2, []Standing{seen, {Subject: "h2", State: "lock", Since: since}}); !reflect.DeepEqual(due, [][]int{{0, 1}}) {
		t.Error(due)
	}
	late.Due(since+gather, []Standing{seen, pending})
	if due := late.Due(since+2*gather, []Standing{seen, pending}); !reflect.DeepEqual(due, [][]int{{0}}) {
		t.Error(due)
	}
}

func TestFailCommandKeepsNamesAsText(t *testing.T) {
	if got := FailCommand([]string{"web1.example", "it's $(x)", "-v", "db[1]"}, 41); got != `forkguard fail -- web1.example 'it'\''s $(x)' -v 'db[1]' 41` {
		t.Error(got)
	}
}
