package function

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/value"
)

var dateFamily = family{
	title:   "Date and time",
	preface: "A datetime has no time zone, and is in UTC unless AT TIME ZONE made it. A date argument may be ISO 8601 text. The parts, which may also be plural: " + partSpellings() + ".",
	functions: []*Function{
		{Name: "DATEADD", Parameters: "(part, n, d)", MinArgs: 3, MaxArgs: 3, TakesPart: true, Returns: value.KindDatetime,
			Help:   "d moved by n whole parts. Months, quarters and years stop at the month's last day. Leaving the years 1 to 9999 is a run-time error.",
			scalar: withPart(datePart.add, asBigint, asDatetime)},
		{Name: "DATEDIFF", Parameters: "(part, start, end)", MinArgs: 3, MaxArgs: 3, TakesPart: true, Returns: value.KindBigint,
			Help:   "The signed count of part boundaries crossed, not the time elapsed. Weeks begin on Sunday.",
			scalar: withPart(datePart.difference, asDatetime)},
		{Name: "DATEPART", Parameters: "(part, d)", MinArgs: 2, MaxArgs: 2, TakesPart: true, Returns: value.KindBigint,
			Help:   "That part of d. Sunday is weekday 1, and week 1 holds 1 January.",
			scalar: withPart(datePart.number, asDatetime)},
		{Name: "DATENAME", Parameters: "(part, d)", MinArgs: 2, MaxArgs: 2, TakesPart: true, Returns: value.KindText,
			Help:   "That part as text: English names for month and weekday, otherwise digits.",
			scalar: withPart(datePart.name, asDatetime)},
		{Name: "DAY", Parameters: "(d)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The day of the month.", scalar: plain(day.number, asDatetime)},
		{Name: "MONTH", Parameters: "(d)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The month, from 1 to 12.", scalar: plain(month.number, asDatetime)},
		{Name: "YEAR", Parameters: "(d)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The year.", scalar: plain(year.number, asDatetime)},
		{Name: "DATETIMEFROMPARTS", Parameters: "(year, month, day, hour, minute, second, ms)", MinArgs: 7, MaxArgs: 7, Returns: value.KindDatetime,
			Help: "That instant. A part out of range is a run-time error.", scalar: plain(fromParts, asBigint)},
		{Name: "DATE_TRUNC", Parameters: "(part, d)", MinArgs: 2, MaxArgs: 2, TakesPart: true, Returns: value.KindDatetime,
			Help: "The start of the part that holds d. Here weeks begin on Monday.", scalar: withPart(datePart.start, asDatetime)},
		{Name: "DATE_FORMAT", Parameters: "(d, format)", MinArgs: 2, MaxArgs: 2, Returns: value.KindText,
			Help: "d in a format such as `'yyyy-MM-dd HH:mm:ss.SSS'`, with English names. The fields are Java's " + dateFieldList + ". " +
				"Other letters go between single quotes, which a query doubles: `'yyyy-MM-dd''T''HH'`.",
			scalar: formatting(asDatetime)},
		{Name: "AT TIME ZONE", Parameters: " zone", MinArgs: 2, MaxArgs: 2, Returns: value.KindDatetime,
			Help: "Written after a datetime, as in `d AT TIME ZONE 'Europe/Berlin'`, it gives what clocks in that IANA zone showed at d. " +
				"An output still spells the result with a Z, so show it with DATE_FORMAT.",
			scalar: bindAtTimeZone},
		{Name: "UNIX_TIMESTAMP", Parameters: "(d)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The seconds since 1970 began, rounded down.", scalar: sinceEpoch(value.Second)},
		{Name: "UNIX_MILLIS", Parameters: "(d)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The same in milliseconds.", scalar: sinceEpoch(value.Millisecond)},
		{Name: "TO_TIMESTAMP", Parameters: "(seconds)", MinArgs: 1, MaxArgs: 1, Returns: value.KindDatetime,
			Help: "The instant that many seconds after 1970 began, to the microsecond. Text that spells a datetime gives that datetime.", scalar: plain(toTimestamp, asIs)},
		{Name: "TO_TIMESTAMP_LTZ", Parameters: "(n [, precision])", MinArgs: 1, MaxArgs: 2, Returns: value.KindDatetime,
			Help: "The instant n seconds (precision 0), milliseconds (3, the default) or microseconds (6) after 1970 began.", scalar: bindFromEpoch},
		{Name: "FROM_UNIXTIME", Parameters: "(seconds [, format])", MinArgs: 1, MaxArgs: 2, Returns: value.KindText,
			Help: "DATE_FORMAT of TO_TIMESTAMP(seconds), by default as `'yyyy-MM-dd HH:mm:ss'`.", scalar: formatting(asEpochSeconds)},
	},
}

func partSpellings() string {
	var spellings []string
	for _, part := range dateParts {
		spellings = append(spellings, fmt.Sprintf("%s (%s)", part.names[0], strings.Join(part.names[1:], ", ")))
	}
	return strings.Join(spellings, ", ")
}

// withPart binds the date part, and hands body the arguments after it.
func withPart(body func(datePart, []value.Value) (value.Value, error), conversions ...conversion) scalarBinder {
	return func(call Call) (Scalar, error) {
		name := call.Args[0].Value.Text()
		part, ok := partNamed(name)
		if !ok {
			return nil, fmt.Errorf("unknown date part %q: use %s", name, strings.Join(PartNames(), ", "))
		}
		rest := strict(func(args []value.Value) (value.Value, error) { return body(part, args) }, conversions...)
		return func(args []value.Value) (value.Value, error) { return rest(args[1:]) }, nil
	}
}

const lastYear = 9999

func (p datePart) add(args []value.Value) (value.Value, error) {
	n, t := args[0].Bigint(), args[1].Datetime()
	moved := value.Never
	if part := &dateParts[p]; part.months > 0 {
		if n >= -12*lastYear && n <= 12*lastYear {
			moved = addMonths(t, int(n*part.months))
		}
	} else if limit := int64(value.MaxTime / part.span); n >= -limit && n <= limit {
		moved = t + value.Time(n)*part.span
	}
	if !moved.Valid() {
		return value.Null, fmt.Errorf("%s moved by %d %ss is outside the years 1 to 9999", Describe(args[1]), n, dateParts[p].names[0])
	}
	return value.Datetime(moved), nil
}

func addMonths(t value.Time, n int) value.Time {
	y, m, d := t.Go().Date()
	last := time.Date(y, m+time.Month(n)+1, 0, 0, 0, 0, 0, time.UTC)
	if last.Year() < 1 || last.Year() > lastYear {
		return value.Never
	}
	return value.TimeOf(last) - value.Time(max(last.Day()-d, 0))*value.Day + t%value.Day
}

func (p datePart) start(args []value.Value) (value.Value, error) {
	t := args[0].Datetime()
	if months := time.Month(dateParts[p].months); months > 0 {
		y, m, _ := t.Go().Date()
		return value.Datetime(value.TimeOf(time.Date(y, m-(m-1)%months, 1, 0, 0, 0, 0, time.UTC))), nil
	}
	return value.Datetime(t - t%dateParts[p].span), nil // time starts on a Monday
}

func (p datePart) difference(args []value.Value) (value.Value, error) {
	return value.Bigint(p.boundariesBefore(args[1].Datetime()) - p.boundariesBefore(args[0].Datetime())), nil
}

func (p datePart) boundariesBefore(t value.Time) int64 {
	if months := dateParts[p].months; months > 0 {
		y, m, _ := t.Go().Date()
		return int64(y*12+int(m)-1) / months
	}
	if p == week {
		t += value.Day // time starts on a Monday
	}
	return int64(t / dateParts[p].span)
}

func (p datePart) number(args []value.Value) (value.Value, error) {
	return value.Bigint(int64(p.of(args[0].Datetime().Go()))), nil
}

func (p datePart) of(t time.Time) int {
	switch p {
	case year:
		return t.Year()
	case quarter:
		return (int(t.Month()) + 2) / 3
	case month:
		return int(t.Month())
	case dayOfYear:
		return t.YearDay()
	case day:
		return t.Day()
	case week:
		return (t.YearDay() - int(t.Weekday()) + 12) / 7
	case weekday:
		return int(t.Weekday()) + 1
	case hour:
		return t.Hour()
	case minute:
		return t.Minute()
	case second:
		return t.Second()
	case millisecond:
		return t.Nanosecond() / 1e6
	default:
		return t.Nanosecond() / 1e3
	}
}

func (p datePart) name(args []value.Value) (value.Value, error) {
	switch t := args[0].Datetime().Go(); p {
	case month:
		return value.Text(t.Month().String()), nil
	case weekday:
		return value.Text(t.Weekday().String()), nil
	default:
		return value.Text(strconv.Itoa(p.of(t))), nil
	}
}

func fromParts(args []value.Value) (value.Value, error) {
	arg := func(i int) int { return int(args[i].Bigint()) }
	t := time.Date(arg(0), time.Month(arg(1)), arg(2), arg(3), arg(4), arg(5), arg(6)*1e6, time.UTC)
	// time.Date carries a part that is out of range into the next larger, so the smallest changed part is to blame.
	parts := [...]datePart{year, month, day, hour, minute, second, millisecond}
	for i := len(parts) - 1; i >= 0; i-- {
		if parts[i].of(t) != arg(i) || parts[i] == year && (arg(i) < 1 || arg(i) > lastYear) {
			return value.Null, fmt.Errorf("the %s, %s, is out of range", dateParts[parts[i]].names[0], Describe(args[i]))
		}
	}
	return value.Datetime(value.TimeOf(t)), nil
}
