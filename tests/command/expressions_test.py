import unittest

from command import CommandTest

VALUES = {
    "1 + 2 * 3 - 7 / 2 % 2": "6",
    "[-7 / 2, -7 % 2, 7 / 2.0, 1 + 2.0, -9223372036854775808]": "[-3,-1,3.5,3.0,-9223372036854775808]",
    "[0.1 + 0.2, 1e5, 1e16, 0.00001, -0.0, .5]": "[0.30000000000000004,100000.0,1e+16,1e-05,-0.0,0.5]",
    "[1 == 1.0, {'a': [1]} == {'a': [1.0]}, 1 == '1', null == null, 2 in [2.0], 'a' in {'a': 1}]": "[true,true,false,true,true,true]",
    "[1 / 0 > 0 || true, false && x, true ? 1 : 1 / 0, !!true]": "[true,false,1,true]",
    "[[1, 2, 3].sum(), [1, 0.5].sum(), [].sum(), [3, 1.5].min(), ['a', 'b'].max()]": '[6,1.5,0,1.5,"b"]',
    "[[3, 1.5, 2].sort(), [1, 1.0, 'a', [2], [2.0]].distinct(), [[1], [[2]], 3].flatten()]": '[[1.5,2,3],[1,"a",[2]],[1,[2],3]]',
    "[lists.range(3), [1, 2, 3].slice(1, 3), [1, 2].reverse(), 'añb'.reverse()]": '[[0,1,2],[2,3],[2,1],"bña"]',
    "[math.abs(-2), math.floor(-1.5), math.ceil(1.2), math.round(2.5), math.round(3), math.sqrt(9), math.greatest(1, 2.5)]": "[2,-2.0,2.0,3.0,3,3.0,2.5]",
    "[int('42'), int(-1.9), double('1e3'), string(2.5), string(3.0), string(true), bool('f')]": '[42,-1,1000.0,"2.5","3","true",false]',
    "['a,b,,c'.split(','), 'añ'.split(''), ''.split(','), 'a b c'.split(' ', 2)]": '[["a","b","","c"],["a","ñ"],[""],["a","b c"]]',
    "['ab'.replace('', '-'), 'aaa'.replace('a', 'b', 2), 'ñandú'.substring(1, 4), 'ñandú'.indexOf('ú'), ' a '.trim()]": '["-a-b-","bba","and",4,"a"]',
    "[r'a1'.matches(r'\\d'), matches('a', 'b' + 'c'), size('ñ'), [1].size()]": "[true,false,1,1]",
    "[1, 2, 3].map(x, x > 1, [x].map(y, x * y)) // a comment": "[[4],[9]]",
    "[{'a': 1, 'b': 2}.filter(k, k != 'a'), [0, 1].exists(x, 1 / x == 1), [1, 2].exists_one(x, x > 1)]": '[["b"],true,true]',
    "[has({'a': null}.a), {'a b': 1}.`a b`, {'a': {'b': [5]}}.a['b'][0], [1,][0.0]]": "[true,1,5,1]",
    "['x'].map(math, math.size())": "[1]",
    "['aXa'].map(regex, [regex.replace('a', 'b'), regex.replace('a', 'b', 1)]) + ['ab'].map(sets, sets.contains('a'))": '[["bXb","bXa"],true]',
    "[timestamp('2020-03-04'), timestamp('2020-03-04 05:06:07.50+02:00'), timestamp(-1), timestamp('4 March 2020') + duration('-1.5h')]":
        '["2020-03-04T00:00:00Z","2020-03-04T03:06:07.5Z","1969-12-31T23:59:59Z","2020-03-03T22:30:00Z"]',
    "[duration('1h2m3.004s'), duration('-.5ms'), timestamp(0) - timestamp('1970-01-01T00:00:01.25Z'), duration('1.234s').getMilliseconds()]": '["3723.004s","-0.0005s","-1.25s",234]',
    "['2024-03-31T00:59:59Z', '2024-03-31T01:00:00.25Z'].map(t, timestamp(t).strftime('%a %H:%M:%S.%f %z %%f', 'Europe/Paris'))":
        '["Sun 01:59:59.000000 +0100 %f","Sun 03:00:00.250000 +0200 %f"]',
    "cel.bind(t, timestamp('1969-12-31T23:59:59.5Z'), [t.getFullYear(), t.getDayOfYear(), t.getSeconds(), t.getMinutes('-03:30'), int(t)])": "[1969,364,59,29,-1]",
    "[timestamp(0) == dyn('1970-01-01T00:00:00Z'), [timestamp(5), timestamp(1)].min(), [duration('1s'), duration('1000ms')].distinct()]": '[false,"1970-01-01T00:00:01Z",["1s"]]',
    "[{'a': null}.?a.?b.orValue(0), {'a': {'b': 1}}.?a.b, [1][?-1], [].first(), [1, 2].last().value(), optional.of(1).orValue(1 / 0)]": "[0,1,null,null,2,1]",
    "[[?{}.?a, 1, ?optional.of(null)], {?'a': {}.?a, 'b': 2}, [optional.none(), optional.of(1)].unwrapOpt()]": '[[1,null],{"b":2},[1]]',
    "[cel.bind(x, 1 / 0, 2), cel.bind(x, 1 / 0, x > 0 || true), cel.bind(x, [1], cel.bind(x, x + x, x))]": "[2,true,[1,1]]",
    "[{'a': 1, 'b': 2}.transformMapEntry(k, v, v > 1, {k + k: v}), {'a': 1}.transformList(k, v, k + string(v)), ['ccc', 'a', 'b'].sortBy(s, size(s))]":
        '[{"bb":2},["a1"],["a","b","ccc"]]',
    "['%.2f %d%% %x %s'.format([2.675, 7, -255, {'b': [1.5, null], 'a': 'x'}]), '%.1e'.format([1234])]": '["2.67 7% -ff {a: x, b: [1.5, null]}","1.2e+03"]',
    "[regex.extract('id=42;', r'id=(\\d+)'), regex.extract('a', 'b'), regex.extractAll('a1b22', r'\\d+'), regex.replace('añb', '', '-'), regex.replace('a1b2', r'(\\d)', r'<\\1>', 1)]":
        '["42",null,["1","22"],"-a-ñ-b-","a<1>b2"]',
    "[regex.replace('baac', 'a*', '-'), regex.extractAll('', 'a*')]": '["-b-c-",[""]]',
    "[sets.contains([1, 2], [2.0]), sets.equivalent([1, 1], [1]), sets.intersects([[1]], [[2]])]": "[true,true,false]",
    "[math.pow(2, 10), math.log(1), math.exp(0), math.bitShiftRight(-1, 63), math.sign(-0.5)]": "[1024.0,0.0,1.0,1,-1.0]",
    "[json.encode({'t': timestamp(0), 'a': [1.0]}), json.decode('[1, {\"a\": null}]'), 'ÀΩ'.lower(), upper('ñé'), sha256('abc').substring(0, 16)]":
        '["{\\"t\\":\\"1970-01-01T00:00:00Z\\",\\"a\\":[1.0]}",[1,{"a":null}],"àω","ÑÉ","ba7816bf8f01cfea"]',
}

ERRORS = {
    "fail('the price is ' + string(-1))": "the price is -1",
    "timestamp(0).getHours('Mars/Olympus')": 'unknown time zone "Mars/Olympus"',
    "timestamp(0).getHours('../../etc/passwd')": "unknown time zone",
    "timestamp('03/04/2020')": "is ambiguous",
    "'2020-03-04'.getDayOfWeek()": "needs a timestamp, such as timestamp(x) makes",
    "duration('3d')": "expected a duration such as 1h30m",
    "[1].first() + 1": "value() or orValue()",
    "optional.none().value()": "not empty",
    "{'a': null}.?a.b": 'cannot read the field "b" of null',
    "[?1]": "needs an optional",
    "cel.bind(x, 1 / 0, x)": "division by zero",
    "[1].all(x, x, true)": "need different names",
    "[1, 2].transformMapEntry(i, v, {'k': v})": 'the key "k" is repeated',
    "'%s %s'.format([1])": "clauses: 2, not 1",
    "'2024-03-07' - '2024-03-04'": "timestamp(a) - timestamp(b)",
    "'%5d'.format([1])": 'no clause "%5"',
    "regex.extract('ab', '(a)(b)')": "only one group",
    "regex.replace('a', 'a', r'\\1')": "the replacement is malformed",
    "json.decode('{')": "malformed JSON",
    "9223372036854775807 + 1": "integer overflow",
    "-(-9223372036854775808)": "integer overflow",
    "[9223372036854775807, 1].sum()": "integer overflow",
    "math.abs(-9223372036854775808)": "integer overflow",
    "9223372036854775808": "out of range",
    "1.0 / 0": "Infinity cannot be written as JSON",
    "'a' + 1": 'cannot add the string "a" and the int 1',
    "{'total': 1}.totl": 'no such key: "totl"; did you mean "total"?',
    "{'a': 1, 'a': 2}": "repeated",
    "{1: 2}": "needs a string",
    "[].max()": "not empty",
    "[1, 'a'].sort()": "cannot compare",
    "1u": "uint is not supported",
    "b'a'": "bytes are not supported",
    "1 = 1": 'at character 3: unexpected "="; did you mean "=="?',
    "true and false": "write && for and",
    "round(1.5)": 'did you mean "math.round"?',
    "'\\d'": "raw string",
    "'a'.matches('(')": "regular expression is malformed",
    "(1": 'ends where ")" should follow',
    "lists.range(100000000)": "more than 10,000,000 items",
    "(" * 5000 + "1" + ")" * 5000: "nested more than 200 deep",
    "1" + "+1" * 5000: "nested more than 200 deep",
    "!" * 5000 + "true": "nested more than 200 deep",
}


class Eval(CommandTest):
    def test_values(self):
        for expression, value in VALUES.items():
            with self.subTest(expression):
                self.assertEqual(self.cellflow("eval", "--", expression), value + "\n")

    def test_errors(self):
        for expression, message in ERRORS.items():
            with self.subTest(expression[:50]):
                self.assertEqual(self.cellflow("eval", "--", expression, status=1), "")
                self.assertIn(message, self.errors)


unittest.main()
