from pcacodec.format.remembered import remembered


def test_a_beginning_is_parsed_once_for_each_context():
    parsed = []

    @remembered
    def word(data, context):
        parsed.append(data)
        return (data[: data.index(b" ")], context), data.index(b" ") + 1

    texts = [b"ab c", b"ab d", b"abc d", b"a b", b"ab e", b"abc e"]
    assert [word(text, 0)[0][0] for text in texts] == [text.split()[0] for text in texts]
    assert word(b"ab c", 1) == ((b"ab", 1), 3)
    assert parsed == [b"ab c", b"abc d", b"a b", b"ab c"]
