package redis

import (
	"encoding/binary"
	"errors"
)

// The few MessagePack forms that the script and this package exchange.
const (
	fixArray = 0x90
	fixStr   = 0xa0
	boolNo   = 0xc2 // Lua's false, for an absent field
	int64Tag = 0xd3
	str8     = 0xd9
	str16    = 0xda
	str32    = 0xdb
	array16  = 0xdc
	array32  = 0xdd
)

type packer []byte

func (p *packer) array(n int) { *p = binary.BigEndian.AppendUint32(append(*p, array32), uint32(n)) }

func (p *packer) int(n int64) { *p = binary.BigEndian.AppendUint64(append(*p, int64Tag), uint64(n)) }

func (p *packer) strings(values ...string) {
	for _, s := range values {
		if len(s) < 32 {
			*p = append(*p, fixStr|byte(len(s)))
		} else {
			*p = binary.BigEndian.AppendUint32(append(*p, str32), uint32(len(s)))
		}
		*p = append(*p, s...)
	}
}

var errBadReply = errors.New("the batch script gave a reply of an unknown shape")

// unpacker returns strings that share the memory of the whole reply.
type unpacker struct {
	rest string
	err  error
}

func (u *unpacker) take(n int) string {
	if n > len(u.rest) {
		u.rest, u.err = "", errBadReply
		return ""
	}
	s := u.rest[:n]
	u.rest = u.rest[n:]
	return s
}

func (u *unpacker) uint(size int) (n int) {
	for _, b := range []byte(u.take(size)) {
		n = n<<8 | int(b)
	}
	return n
}

func (u *unpacker) array() int {
	switch tag := u.uint(1); {
	case tag&0xf0 == fixArray:
		return tag & 0x0f
	case tag == array16:
		return u.uint(2)
	case tag == array32:
		return u.uint(4)
	}
	u.err = errBadReply
	return 0
}

func (u *unpacker) string() string {
	switch tag := u.uint(1); {
	case tag&0xe0 == fixStr:
		return u.take(tag & 0x1f)
	case tag == str8:
		return u.take(u.uint(1))
	case tag == str16:
		return u.take(u.uint(2))
	case tag == str32:
		return u.take(u.uint(4))
	case tag != boolNo:
		u.err = errBadReply
	}
	return ""
}

func (u *unpacker) strings() []string {
	values := make([]string, u.array())
	for i := range values {
		values[i] = u.string()
	}
	return values
}
