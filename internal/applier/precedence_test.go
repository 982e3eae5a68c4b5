package applier

import "testing"

func TestARecordWaitsForTheLastChangeWithoutPolling(t *testing.T) {
	t.Parallel()
	var p Precedence
	var record, first, second Turn
	resumed := 0
	resume := func() { resumed++ }
	leaveFirst, leaveSecond := p.Enter(&first, "b"), p.Enter(&second, "b")
	for range 2 {
		if p.GiveWay(&record, "b", false, resume) <= 0 {
			t.Fatal("the record went ahead of two changes")
		}
	}
	leaveFirst()
	leaveFirst()
	if resumed != 0 {
		t.Fatal("resumed while a change was under way")
	}
	if leaveSecond(); resumed != 1 {
		t.Fatalf("resumed %d times after the last change, want once", resumed)
	}
	if delay := p.GiveWay(&record, "b", false, resume); delay != 0 {
		t.Errorf("put off by %s with nothing to wait for", delay)
	}
}

func TestARecordGivesWayOnceUnlessItIsAwaited(t *testing.T) {
	t.Parallel()
	var p Precedence
	var plain, awaited, changing Turn
	unwanted := func() { t.Error("resumed one that was not parked") }
	if p.GiveWay(&plain, "b", false, unwanted) <= 0 {
		t.Error("the first pass did not let the queue go by")
	}
	defer p.Enter(&changing, "b")()
	if delay := p.GiveWay(&awaited, "b", true, unwanted); delay != 0 {
		t.Errorf("an awaited record was put off by %s", delay)
	}
}
