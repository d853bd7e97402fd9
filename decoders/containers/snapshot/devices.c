#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "decoders/containers/snapshot/snapshot.h"
#include "decoders/etm/unit.h"

static bool starts_with(const char *text, const char *start)
{
    return !strncasecmp(text, start, strlen(start));
}

/* Lets decoding go on without what the line names, and fail when it is done. */
static int note_bad_entry(struct snapshot *snapshot, const struct ini *ini,
                          const struct ini_entry *entry, int result)
{
    if (result == -ERROR_MEMORY)
        return result;
    error_set("%s, line %u: %s", ini->path, entry->line, error_message());
    return container_note_damage(&snapshot->container);
}

int snapshot_map_file(struct snapshot *snapshot, const struct ini *ini,
                      const struct ini_entry *entry, const char *name, int length,
                      struct snapshot_file *file)
{
    if (++snapshot->file_mentions > SNAPSHOT_MAX_FILES)
        return fail(ERROR_LIMIT, "%s: the snapshot names more than %d dumps and trace files",
                    ini->path, SNAPSHOT_MAX_FILES);
    char *path = ini_path(snapshot->folder, name, length);
    if (!path)
        return -ERROR_MEMORY;
    vec_each (known, &snapshot->files) {
        if (!strcmp(known->path, path)) {
            free(path);
            *file = *known;
            return 0;
        }
    }
    if (vec_push(&snapshot->files, (struct snapshot_file){.path = path, .missing = -1}) < 0) {
        free(path);
        return -ERROR_MEMORY;
    }
    struct snapshot_file *added = &snapshot->files.items[snapshot->files.count - 1];
    int result = file_view_init(&added->view, path);
    if (result < 0) {
        result = note_bad_entry(snapshot, ini, entry, result)
                     ?: container_note_missing(&snapshot->container, path, "cannot be read");
        added->missing = result;
    }
    *file = *added;
    return MIN(result, 0);
}

static int read_number(const struct ini *ini, const struct ini_section *section, const char *key,
                       uint64_t *number)
{
    const struct ini_entry *entry = ini_entry(section, key);
    return entry ? ini_number(ini, entry, number) : 0;
}

static int read_dump(struct snapshot *snapshot, size_t core, const struct ini_section *section)
{
    const struct ini *ini = &snapshot->devices.items[core].ini;
    const struct ini_entry *name = ini_entry(section, "file");
    if (!name || !ini_entry(section, "address"))
        return fail(ERROR_INPUT, "%s, line %u: [%s] needs both file= and address=", ini->path,
                    section->line, section->name);
    uint64_t address = 0, length = 0, offset = 0;
    struct snapshot_file file;
    int result = read_number(ini, section, "address", &address);
    result = result ?: read_number(ini, section, "length", &length);
    result = result ?: read_number(ini, section, "offset", &offset);
    result =
        result
            ?: snapshot_map_file(snapshot, ini, name, name->value, (int)strlen(name->value), &file);
    if (result < 0)
        return result;
    struct snapshot_dump dump = {.placement.in_scope = true, .missing = file.missing, .core = core};
    if (file.missing < 0) {
        size_t available = file.view.size - MIN(offset, file.view.size);
        if (length > available)
            log_warning("%s is cut: it ends at offset %zu, but %s, line %u, wants %" PRIu64
                        " bytes from offset %" PRIu64,
                        file.path, file.view.size, ini->path, section->line, length, offset);
        length = MIN(length ?: available, available);
        dump.placement.bytes = length ? file.view.bytes + offset : NULL;
    }
    dump.placement.addresses = (struct range){address, address + MIN(length, ~address)};
    return vec_push(&snapshot->dumps, dump);
}

static int read_core(struct snapshot *snapshot, size_t core)
{
    int result = 0;
    vec_each (section, &snapshot->devices.items[core].ini.sections)
        if (result == 0 && starts_with(section->name, "dump"))
            result = read_dump(snapshot, core, section);
    return result;
}

static int read_source(struct snapshot_device *device, const char *type)
{
    device->is_etm =
        starts_with(type, "ETM4") || starts_with(type, "ETMv4") || starts_with(type, "ETE");
    if (starts_with(type, "ETM3") || starts_with(type, "PTM") || starts_with(type, "PFT"))
        log_warning("%s: %s is passed over, as only ETMv4 and ETE can be decoded", device->ini.path,
                    type);
    if (!device->is_etm)
        return 0;
    device->format = etm_usual_format;
    if (starts_with(type, "ETE"))
        device->format.trcdevarch = ETM_USUAL_ETE_DEVARCH;
    vec_each (entry, &ini_section(&device->ini, "regs")->entries) {
        uint32_t *field =
            etm_format_register(&device->format, entry->key, strcspn(entry->key, "( \t"));
        uint64_t value = 0;
        if (field && ini_number(&device->ini, entry, &value) < 0)
            return -ERROR_INPUT;
        if (field)
            *field = value;
    }
    int result = etm_format_check(&device->format);
    return result < 0 ? fail(-result, "%s: %s", device->ini.path, error_message()) : 0;
}

static int read_device(struct snapshot *snapshot, const struct ini_entry *entry)
{
    if (snapshot->devices.count == SNAPSHOT_MAX_DEVICES)
        return fail(ERROR_LIMIT, "%s lists more than %d devices", snapshot->index.path,
                    SNAPSHOT_MAX_DEVICES);
    if (vec_push(&snapshot->devices, (struct snapshot_device){.name = ""}) < 0)
        return -ERROR_MEMORY;
    size_t index = snapshot->devices.count - 1;
    struct snapshot_device *device = &snapshot->devices.items[index];
    int result = ini_init(&device->ini, snapshot->folder, entry->value, &snapshot->text_size);
    if (result == 0) {
        const struct ini_section *about = ini_section(&device->ini, "device");
        device->name = ini_value(about, "name");
        result = strcasecmp(ini_value(about, "class"), "trace_source")
                     ? read_core(snapshot, index)
                     : read_source(device, ini_value(about, "type"));
    }
    if (result == 0 || result == -ERROR_LIMIT)
        return result;
    device->is_etm = false;
    return note_bad_entry(snapshot, &snapshot->index, entry, result);
}

/* Adds the dumps of one core, or with SIZE_MAX of all. */
static int place_dumps(const struct snapshot *snapshot, size_t core, struct space *space)
{
    int result = 0;
    vec_each (dump, &snapshot->dumps)
        if (result == 0 && dump->placement.bytes && (core == SIZE_MAX || dump->core == core))
            result = space_add(space, &dump->placement);
    return result;
}

static bool is_hidden(const struct space *space, const struct placement *dump)
{
    const struct placement *found = space_find(space, dump->addresses.start);
    return found && found->bytes + (dump->addresses.start - found->addresses.start) != dump->bytes;
}

/* Cores share memory, and often only one lists it. A core gets a space of its own only where
 * another's dump takes the place of its own. */
static int place_memory(struct snapshot *snapshot)
{
    struct space *shared = snapshot->container.space;
    size_t given = space_count(shared), private_dumps = 0;
    int result = place_dumps(snapshot, SIZE_MAX, shared);
    vec_each (dump, &snapshot->dumps) {
        struct space **own = &snapshot->devices.items[dump->core].space;
        if (result < 0 || *own || !dump->placement.bytes || !is_hidden(shared, &dump->placement))
            continue;
        private_dumps += snapshot->dumps.count;
        if (private_dumps > SNAPSHOT_MAX_PRIVATE_DUMPS)
            return fail(ERROR_LIMIT,
                        "%s: the cores whose memory differs, times the dumps, are more than %d",
                        snapshot->index.path, SNAPSHOT_MAX_PRIVATE_DUMPS);
        result = container_copy_space(&snapshot->container, given, own);
        result = result ?: place_dumps(snapshot, dump->core, *own);
        result = result ?: place_dumps(snapshot, SIZE_MAX, *own);
    }
    return result;
}

int snapshot_read_devices(struct snapshot *snapshot)
{
    int result = 0;
    vec_each (entry, &ini_section(&snapshot->index, "device_list")->entries)
        result = result ?: read_device(snapshot, entry);
    return result ?: place_memory(snapshot);
}
