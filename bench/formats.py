"""Small valid files, as seeds for the real programs."""

import io
import lzma
import math
import struct
import subprocess
import wave
import zipfile
import zlib

import samples


def pdf() -> bytes:
    lines = ' '.join(f'({word} text) Tj 0 -14 Td' for word in samples.words(6))
    content = f'BT /F1 12 Tf 20 180 Td {lines} ET 10 10 m 190 10 l S'
    objects = ['<< /Type /Catalog /Pages 2 0 R >>',
               '<< /Type /Pages /Kids [3 0 R] /Count 1 >>',
               '<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Contents 4 0 R '
               '/Resources << /Font << /F1 5 0 R >> >> >>',
               f'<< /Length {len(content)} >>\nstream\n{content}\nendstream',
               '<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>']
    body, table = '%PDF-1.4\n', f'xref\n0 {len(objects) + 1}\n0000000000 65535 f \n'
    for number, text in enumerate(objects, 1):
        table += f'{len(body):010} 00000 n \n'
        body += f'{number} 0 obj\n{text}\nendobj\n'
    return (f'{body}{table}trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\n'
            f'startxref\n{len(body)}\n%%EOF\n').encode()


def exif_folder(offset: int, entries: list[tuple[int, int, int, bytes]]) -> bytes:
    """A TIFF directory at `offset`. An entry has a tag, a type, a count and a value."""
    table, values = struct.pack('<H', len(entries)), b''
    values_offset = offset + 2 + 12 * len(entries) + 4
    for tag, kind, count, value in entries:
        field = value if len(value) <= 4 else struct.pack('<I', values_offset + len(values))
        table += struct.pack('<HHI4s', tag, kind, count, field)
        values += value if len(value) > 4 else b''
    return table + bytes(4) + values


def jpeg() -> bytes:
    """One grey block, with a camera's Exif data."""
    def segment(marker: int, body: bytes) -> bytes:
        return struct.pack('>BBH', 0xff, marker, len(body) + 2) + body

    text, short, long, rational, photo_offset = 2, 3, 4, 5, 128
    image = exif_folder(8, [(0x010f, text, 6, b'Maker\0'), (0x0110, text, 8, b'Model 1\0'),
                            (0x0112, short, 1, b'\1'),
                            (0x8769, long, 1, struct.pack('<I', photo_offset))])
    photo = exif_folder(photo_offset, [(0x829a, rational, 1, struct.pack('<II', 1, 125)),
                                       (0x829d, rational, 1, struct.pack('<II', 28, 10)),
                                       (0x8827, short, 1, b'\xc8'),
                                       (0x9003, text, 20, b'2020:01:02 03:04:05\0'),
                                       (0x9209, short, 1, b'\1'),
                                       (0x920a, rational, 1, struct.pack('<II', 50, 1))])
    exif = (b'II*\0\x08\0\0\0' + image).ljust(photo_offset, b'\0') + photo
    one_code = b'\1' + bytes(16)
    return (b'\xff\xd8' + segment(0xe1, b'Exif\0\0' + exif) + segment(0xdb, b'\0' + b'\1' * 64)
            + segment(0xc0, struct.pack('>BHH4B', 8, 8, 8, 1, 1, 0x11, 0))
            + segment(0xc4, b'\0' + one_code + b'\x10' + one_code)
            + segment(0xda, bytes([1, 1, 0, 0, 63, 0])) + b'\x3f\xff\xd9')


def wav() -> bytes:
    file = io.BytesIO()
    with wave.open(file, 'wb') as sound:
        sound.setparams((1, 2, 8000, 0, 'NONE', ''))
        sound.writeframes(struct.pack('<64h', *(int(9000 * math.sin(n / 3)) for n in range(64))))
    return file.getvalue()


def pcap() -> bytes:
    """A DNS query over Ethernet."""
    query = struct.pack('>6H', 1, 0x100, 1, 0, 0, 0) + b'\3www\7example\3org\0\0\1\0\1'
    udp = struct.pack('>4H', 40000, 53, 8 + len(query), 0) + query
    ip = struct.pack('>BBHIBBH8B', 0x45, 0, 20 + len(udp), 0, 64, 17, 0, 192, 0, 2, 1, 192, 0, 2, 2)
    frame = b'\2\0\0\0\0\1\2\0\0\0\0\2\x08\0' + ip + udp
    return (struct.pack('<IHH4I', 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
            + struct.pack('<4I', 1_600_000_000, 0, len(frame), len(frame)) + frame)


def xz() -> bytes:
    """xz starts threads only for blocks that tell their sizes, which Python's do not."""
    return subprocess.run(['xz', '-T2', '-0', '--block-size=512'], input=samples.prose(1),
                          capture_output=True, check=True).stdout


def seven_zip() -> bytes:
    def number(value: int) -> bytes:
        return struct.pack('>H', 0x8000 | value)

    text, name = samples.prose(1), 'words.txt\0'.encode('utf-16le')
    packed = lzma.compress(text, lzma.FORMAT_RAW,
                           filters=[{'id': lzma.FILTER_LZMA2, 'dict_size': 4096}])
    pack_info = b'\x06\0\1\x09' + number(len(packed)) + b'\0'
    coders = b'\x07\x0b\1\0\1\x21\x21\1\0\x0c' + number(len(text)) + b'\0'
    checksums = b'\x08\x0a\1' + struct.pack('<I', zlib.crc32(text)) + b'\0'
    files = b'\x05\1\x11' + number(1 + len(name)) + b'\0' + name + b'\0'
    header = b'\1\4' + pack_info + coders + checksums + b'\0' + files + b'\0'
    start = struct.pack('<QQI', len(packed), len(header), zlib.crc32(header))
    return (b'7z\xbc\xaf\x27\x1c\0\4' + struct.pack('<I', zlib.crc32(start))
            + start + packed + header)


def zip_archive() -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, 'w') as archive:
        archive.writestr(zipfile.ZipInfo('words.txt'), samples.prose(1), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo('folder/note.txt'), 'stored')
    return file.getvalue()
