package ledger

// NoteKind says what a Note tells the leader.
type NoteKind byte

// The kinds of note. A leader ignores a kind that it does not know.
const (
	// NoteReports carries reports of the peer whose ID is the subject.
	NoteReports NoteKind = 'r'
	// NoteTriggered names a stored run that its job has yet to take in.
	NoteTriggered NoteKind = 't'
	// NoteChanged names a job that someone else has written.
	NoteChanged NoteKind = 'c'
	// NoteHold asks the leader to leave a busy job alone for a moment, so that an operator's write gets through.
	NoteHold NoteKind = 'h'
	// NotePeers says that a peer came, left or changed.
	NotePeers NoteKind = 'p'
)

// Note is one entry of the inbox. Applying it twice changes nothing.
type Note struct {
	Kind    NoteKind
	Subject string
	Reports []Report
}

func (n Note) encode() string {
	e := make(encoder, 0, 64+80*len(n.Reports))
	e.byte(byte(n.Kind))
	e.text(n.Subject)
	e.count(len(n.Reports))
	for i := range n.Reports {
		e.text(n.Reports[i].Ticket)
		e.nested(func() { n.Reports[i].encode(&e) })
	}
	return e.take()
}

// DecodeNote returns the zero Note for one that is unreadable.
func DecodeNote(record string) Note {
	d := decoder{rest: record}
	n := Note{Kind: NoteKind(d.byte()), Subject: d.text()}
	n.Reports = make([]Report, d.length())
	for i := range n.Reports {
		report, ok := DecodeReport(d.text(), d.text())
		d.require(ok)
		n.Reports[i] = report
	}
	if d.bad {
		return Note{}
	}
	return n
}
