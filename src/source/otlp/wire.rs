//! Protobuf's wire format, read in place.

use crate::source::http::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Invalid {
    #[error("it is not protobuf, or is cut off")]
    Protobuf,
    #[error("a value is nested too deeply")]
    TooDeep,
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self::BadBody(invalid.to_string())
    }
}

#[derive(Clone, Copy)]
pub enum Wire<'a> {
    Varint(u64),
    Fixed64(u64),
    /// A string, bytes or a message.
    Bytes(&'a [u8]),
    /// No column takes one.
    Fixed32,
}

/// What is left of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// With its number.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u64, Wire<'a>)>, Invalid> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let value = match key & 7 {
            0 => Wire::Varint(self.varint()?),
            1 => Wire::Fixed64(u64::from_le_bytes(self.take(8)?.try_into().expect("eight bytes"))),
            2 => {
                let len = self.varint()?;
                Wire::Bytes(self.take(len)?)
            }
            5 => self.take(4).map(|_| Wire::Fixed32)?,
            _ => return Err(Invalid::Protobuf),
        };
        Ok(Some((key >> 3, value)))
    }

    /// Passes over all else to the next string or message with this number.
    #[inline(always)]
    pub fn next_of(&mut self, wanted: u64) -> Result<Option<&'a [u8]>, Invalid> {
        while let Some(field) = self.next()? {
            if let (number, Wire::Bytes(bytes)) = field
                && number == wanted
            {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn take(&mut self, len: u64) -> Result<&'a [u8], Invalid> {
        usize::try_from(len).ok().and_then(|len| self.0.split_off(..len)).ok_or(Invalid::Protobuf)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, Invalid> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(Invalid::Protobuf)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Invalid::Protobuf)
    }
}
