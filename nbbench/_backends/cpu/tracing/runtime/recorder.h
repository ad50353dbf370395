// Keeps a sample of each site's accesses, and counts them all, so that a long loop hides no later line.
#pragma once

#include <algorithm>

#include "records.h"

class Recorder {
public:
    void begin_block(const Request& request) {
        ++blocks_;
        const bool needs_more = blocks_ <= 2 || request.report->event_count < request.enough_events;
        is_recording_ = request.most_events && blocks_ <= request.first_block_count && needs_more;
        request.report->blocks_recorded += is_recording_;
        barriers_ = 0;
        std::fill_n(meetings_, max_threads, 0);
    }

    void pass_barrier() { ++barriers_; }

    void meet(unsigned warp, uint32_t lanes) {
        for (unsigned lane = 0; lane < 32; ++lane) meetings_[32 * warp + lane] += lanes >> lane & 1;
    }

    // `event` lacks only its block and its phase.
    void record(const Request& request, Event event) {
        Report& report = *request.report;
        const unsigned place = is_recording_ ? place_of(event.site, report) : most_sites;
        if (place == most_sites) return;
        ++report.sites[place].accesses;
        if (!is_wanted(samples_[place], event.thread, request.most_visits)) return;
        event.block = blocks_ - 1, event.barriers = barriers_, event.meetings = meetings_[event.thread];
        if (report.event_count < request.most_events) request.events[report.event_count++] = event;
    }

private:
    struct Sample {
        uint32_t block, barriers;
        // The most visits that one thread has made, summed over the block's earlier phases, and in this one.
        uint32_t earlier_visits, most_visits;
        uint16_t visits[max_threads];
    };

    static unsigned place_of(uint32_t site, Report& report) {
        for (unsigned step = 0; step < most_sites; ++step) {
            const unsigned place = (site + step) % most_sites;
            if (!report.sites[place].site) report.sites[place].site = site;
            if (report.sites[place].site == site) return place;
        }
        return most_sites;
    }

    // A sample ends at a barrier, or after as many visits of each thread, so it has whole warps.
    bool is_wanted(Sample& sample, unsigned thread, unsigned most_visits) {
        if (sample.block != blocks_ || sample.barriers != barriers_) {
            sample.earlier_visits = sample.block == blocks_ ? sample.earlier_visits + sample.most_visits : 0;
            sample.block = blocks_, sample.barriers = barriers_, sample.most_visits = 0;
            std::fill_n(sample.visits, max_threads, 0);
        }
        if (sample.earlier_visits >= most_visits || sample.visits[thread] >= most_visits) return false;
        sample.most_visits = std::max<uint32_t>(sample.most_visits, ++sample.visits[thread]);
        return true;
    }

    uint32_t blocks_, barriers_, meetings_[max_threads];
    bool is_recording_;
    Sample samples_[most_sites];
};
