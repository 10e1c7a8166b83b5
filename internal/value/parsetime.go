package value

import "strings"

// ParseTime reads an ISO 8601 date or datetime as events spell it: T or a space in the middle, seconds
// and fraction optional, a one-digit hour allowed, and UTC unless an offset follows. It runs once an
// event, and time.Parse would need a try for each spelling.
//
// It also reads ISO's basic form, and what Java and Go print after the offset.
func ParseTime(s string) (Time, bool) {
	if t, ok := parseExtended(s); ok {
		return t, true
	}
	return parseBasic(strings.Trim(s, " "))
}

// parseBasic reads 20260131T0800 and what may follow it. A date alone is left out: it is as likely to be a number.
func parseBasic(s string) (Time, bool) {
	const minuteEnd = len("20060102T1504")
	if len(s) < minuteEnd || s[8]|0x20 != 't' {
		return 0, false
	}
	rest, colon := s[minuteEnd:], ""
	if twoDigits(rest, 0) >= 0 {
		colon = ":"
	}
	return parseExtended(s[:4] + "-" + s[4:6] + "-" + s[6:11] + ":" + s[11:minuteEnd] + colon + rest)
}

func parseExtended(s string) (Time, bool) {
	for len(s) > 0 && s[0] == ' ' {
		s = s[1:]
	}
	for len(s) > 0 && s[len(s)-1] == ' ' {
		s = s[:len(s)-1]
	}
	t, ok := parseDate(s)
	if !ok || len(s) == len("2006-01-02") {
		return t, ok
	}
	if s[10] != 'T' && s[10] != ' ' && s[10] != 't' {
		return 0, false
	}
	clock, rest, ok := parseClock(s[11:])
	offset, zoneOK := parseZone(rest)
	t += clock - offset
	return t, ok && zoneOK && t.Valid()
}

// TimeParser is ParseTime for a stream of times, most of which share their minute with the one before.
type TimeParser struct {
	prefix [len("2006-01-02T15:04:")]byte
	minute Time // of prefix; 0 until there is one
}

// Parse is ParseTime.
func (p *TimeParser) Parse(s string) (Time, bool) {
	const n = len(p.prefix)
	second := twoDigits(s, n)
	if uint(second) > 59 || s[n-1] != ':' || s[n-4] != ':' || twoDigits(s, n-3) < 0 {
		return ParseTime(s)
	}
	if s[:n] != string(p.prefix[:]) || p.minute == 0 {
		minute, ok := ParseTime(s[:n-1])
		if !ok || s[0] == ' ' {
			return ParseTime(s)
		}
		p.minute = minute
		copy(p.prefix[:], s)
	}
	fraction, rest := parseFraction(s[n+2:])
	offset, ok := parseZone(rest)
	if t := p.minute + Time(second)*Second + fraction - offset; ok && t.Valid() {
		return t, true
	}
	return ParseTime(s)
}

var daysBeforeMonth = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

func parseDate(s string) (Time, bool) {
	if len(s) < 10 || s[4] != s[7] || s[4] != '-' && s[4] != '/' {
		return 0, false
	}
	century, year, month, day := twoDigits(s, 0), twoDigits(s, 2), twoDigits(s, 5), twoDigits(s, 8)
	if century|year < 0 || century+year == 0 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	year += century * 100
	first, next := daysBeforeMonth[month-1], daysBeforeMonth[month]
	if month >= 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		next++
		if month > 2 {
			first++
		}
	}
	past := uint(year - 1)
	return Time(int(past*365+past/4-past/100+past/400)+first+day-1) * Day, first+day <= next
}

func parseClock(s string) (clock Time, rest string, ok bool) {
	hour := twoDigits(s, 0)
	switch {
	case hour >= 0:
		s = s[2:]
	case len(s) > 0 && s[0]-'0' <= 9:
		hour, s = int(s[0]-'0'), s[1:]
	}
	minute, second := twoDigits(s, 1), 0
	if uint(hour) > 23 || uint(minute) > 59 || s[0] != ':' {
		return 0, "", false
	}
	if s = s[3:]; len(s) > 0 && s[0] == ':' {
		if second = twoDigits(s, 1); uint(second) > 59 {
			return 0, "", false
		}
		clock, s = parseFraction(s[3:])
	}
	return clock + Time(hour*3600+minute*60+second)*Second, s, true
}

var ticksPerDigit = [...]Time{1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func parseFraction(s string) (fraction Time, rest string) {
	if len(s) < 2 || s[0] != '.' && s[0] != ',' || s[1]-'0' > 9 {
		return 0, s
	}
	n := 0
	for s = s[1:]; n < len(s) && s[n]-'0' <= 9; n++ {
		if n < len(ticksPerDigit) {
			fraction += Time(s[n]-'0') * ticksPerDigit[n]
		}
	}
	return fraction, s[n:]
}

func parseZone(s string) (offset Time, ok bool) {
	if s == "Z" || s == "" || s == "z" || s == " UTC" {
		return 0, true
	}
	if s[0] == ' ' {
		s = s[1:]
	}
	if len(s) > len("+07:00") || strings.HasPrefix(s, "Z[") {
		if s = withoutZoneName(s); s == "Z" {
			return 0, true
		}
	}
	hours, minutes := twoDigits(s, 1), -1
	switch {
	case len(s) == len("+07"):
		minutes = 0
	case len(s) == len("+0700"), len(s) == len("+07:00") && s[3] == ':':
		minutes = twoDigits(s, len(s)-2)
	}
	if uint(hours) > 23 || uint(minutes) > 59 {
		return 0, false
	}
	offset = Time(hours*60+minutes) * Minute
	if s[0] == '-' {
		return -offset, true
	}
	return offset, s[0] == '+'
}

// withoutZoneName drops what follows an offset and adds nothing to it: Java's [Europe/Paris], or Go's CET and
// m=+0.001, its monotonic clock.
func withoutZoneName(s string) string {
	if offset, _, named := strings.Cut(s, "["); named && strings.HasSuffix(s, "]") {
		return offset
	}
	s, _, _ = strings.Cut(s, " m=")
	const longestName = len("+0545")
	if offset, name, _ := strings.Cut(s, " "); len(name) <= longestName && !strings.EqualFold(name, "AM") && !strings.EqualFold(name, "PM") {
		return offset
	}
	return s
}

// twoDigits is the number at s[at:at+2], or -1.
func twoDigits(s string, at int) int {
	if len(s) < at+2 || s[at]-'0' > 9 || s[at+1]-'0' > 9 {
		return -1
	}
	return int(s[at]-'0')*10 + int(s[at+1]-'0')
}
