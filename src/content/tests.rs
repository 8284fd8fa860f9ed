use super::*;

#[test]
fn odd_text_is_text() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let texts: [&[u8]; 13] = [
        b"PAR1 is up\n",
        b"BZh1 is up\n",
        b"a\x00b\x01c\x04d\x07e\x1a\n",
        b"8=FIX.4.2\x019=65\x0135=A\x0149=S\x0156=C\x0134=1\x01",
        b"1\x01J\xfcrgen\x01a\x02b\x02c\x01k\x03v\x02k\x03v\n",
        b"\x1b[1mbold\x1b[m\x0f\x08\x08\x08\x07\n",
        b"\x02framed\x03",
        b"\x1e{\"n\":1}\n\x1e{\"n\":2}\n",
        b"\xdcbertragung bei 20\xb0C,Halle-7,Tor-12,ok\n",
        b"\x93quoted\x94 \xa3100\n",
        b"\x82\xa2ab \x82\xa0\x82\xa4\n",
        b"a first line of text\nthen \x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\nand a last one\n",
        &utf16("12:00 \u{41e}\u{448}\u{438}\u{431}\u{43a}\u{430} \u{4e00}\u{5f02}\u{5e38}\u{1f10}\n"),
    ];
    for text in texts {
        assert_eq!([Content::of(text), Content::of_message(text)], [Content::Text; 2], "{text:x?}");
    }
    assert_eq!(Content::of(&[&[0; 700][..], b"text\n"].concat()), Content::Text);
}

#[test]
fn random_bytes_are_binary() {
    for seed in 0..200 {
        let mut bytes = [0; 1000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        assert_ne!(Content::of(&bytes), Content::Text, "{seed}");
    }
}

#[test]
fn short_messages_are_known_by_their_structure() {
    let messages: [(&[u8], &str); 6] = [
        (b"\x81\xa3msg\xa5hello", "MessagePack"),
        (b"\x92\xd7\x00abcdefgh\x81\xa3log\xd9\x02up", "MessagePack"),
        (b"H123e4567-e89b-12d3-a456-426614174000\x08info\x0ecleaned", "binary data"),
        (b"\x0a\x05hello\x10\x01", "protobuf"),
        (b"\0\0\0\0\x07\x0ahello", "in a schema registry's format"),
        (b"\x0ahello\x02\x08info", "binary data"),
    ];
    for (message, name) in messages {
        assert_eq!(Content::of_message(message), Content::Binary(name));
    }
}
